/* The terminal on standard output, taken over for a full-screen view. */
#pragma once

#include <stdbool.h>
#include <termios.h>

#define SCREEN_MAX_COLUMNS 200

/* Zero it first. */
struct screen {
        bool is_taken;
        bool has_keys; /* Standard input is the terminal, and gives each key at once. */
        bool is_utf8;
        struct termios modes;
        int rows, columns;
        int row;
};

/* Whether standard output is a terminal that can move its cursor. */
bool screen_is_possible(void);
void screen_take(struct screen *screen);
/* Restores the terminal, if it is taken. */
void screen_leave(struct screen *screen);

/* Measures the terminal, and starts a picture at its top. */
void screen_begin(struct screen *screen);
/* Cuts the UTF-8 text to the terminal's width, and escapes what it could not show. A line below
 * the last row is dropped. */
void screen_line(struct screen *screen, bool bold, const char *text);
void screen_end(struct screen *screen);
