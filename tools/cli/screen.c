#include "screen.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/macros.h"

/* The alternate screen, with no cursor and no wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define ESCAPE_COLUMNS 4

bool screen_is_possible(void)
{
        const char *kind = secure_getenv("TERM");

        return isatty(STDOUT_FILENO) && kind && kind[0] && strcmp(kind, "dumb") != 0;
}

void screen_take(struct screen *screen)
{
        locale_t locale = screen->columns ? NULL : newlocale(LC_CTYPE_MASK, "", NULL);

        if (locale) {
                screen->is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
                uselocale(locale);
        }
        screen->has_keys = tcgetattr(STDIN_FILENO, &screen->modes) == 0;
        if (screen->has_keys) {
                struct termios modes = screen->modes;

                modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
                modes.c_cc[VMIN] = 1;
                modes.c_cc[VTIME] = 0;
                tcsetattr(STDIN_FILENO, TCSANOW, &modes);
        }
        fputs(ENTER, stdout);
        screen->is_taken = true;
}

void screen_leave(struct screen *screen)
{
        if (!screen->is_taken)
                return;
        fputs(LEAVE, stdout);
        fflush(stdout);
        if (screen->has_keys)
                tcsetattr(STDIN_FILENO, TCSANOW, &screen->modes);
        screen->is_taken = false;
}

void screen_begin(struct screen *screen)
{
        struct winsize size = {0};

        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        screen->rows = size.ws_row ? size.ws_row : 24;
        screen->columns = size.ws_col ? MIN(size.ws_col, SCREEN_MAX_COLUMNS) : 80;
        screen->row = 0;
        fputs("\033[H", stdout);
}

/* The columns of the first character, or 0 if its first byte must be escaped. Those with no width
 * are among these, since some reorder the text around them. */
static int measure(const struct screen *screen, const char *text, size_t *length)
{
        mbstate_t state = {0};
        wchar_t character = 0;

        *length = 1;
        if (*text >= ' ' && *text <= '~')
                return 1;

        size_t bytes = screen->is_utf8 ? mbrtowc(&character, text, strlen(text), &state) : SIZE_MAX;
        if (bytes > MB_CUR_MAX || wcwidth(character) <= 0)
                return 0;
        *length = bytes;
        return wcwidth(character);
}

void screen_line(struct screen *screen, bool bold, const char *text)
{
        int room = screen->columns;

        if (screen->row >= screen->rows)
                return;
        printf("%s\033[K%s", screen->row++ ? "\n" : "", bold ? "\033[1m" : "");
        for (size_t length; *text; text += length) {
                int columns = measure(screen, text, &length);

                room -= columns ? columns : ESCAPE_COLUMNS;
                if (room < 0)
                        break;
                if (columns)
                        fwrite(text, 1, length, stdout);
                else
                        printf("\\x%02x", (unsigned char)*text);
        }
        fputs(bold ? "\033[m" : "", stdout);
}

void screen_end(struct screen *screen)
{
        if (screen->row < screen->rows)
                fputs("\n\033[J", stdout);
        fflush(stdout);
}
