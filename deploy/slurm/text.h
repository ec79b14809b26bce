/* Short texts, read from files. */
#pragma once

#define TEXT_BYTES 8192

/* The end of the file, as much as fits; "" if it cannot be read. */
void text_read(int fd, char text[TEXT_BYTES]);
/* The last line of the file, without its newline. Points into text. */
const char *text_last_line(int fd, char text[TEXT_BYTES]);
/* Replaces control characters, so that a name cannot forge a line or steer a terminal. */
char *text_tame(char *text);
