/* Keeps every place in the text that the pattern so far can reach, so nothing is tried twice. */
#include "glob.h"

#include <string.h>

#include "base/json_name.h"
#include "base/macros.h"
#include "base/path.h"

struct reach {
        const char *text;
        size_t length;
        size_t low, high; /* Only the places between these, both included, have a meaning. */
        bool at[PATH_BYTES];
};

/* A byte that is no part of a character counts as one. */
static size_t character_bytes(const char *text)
{
        size_t bytes = (unsigned char)*text < 0x80 ? 1 : utf8_character_bytes(text);

        return bytes ? bytes : 1;
}

/* Moves past a character, and returns a number that sorts as it does. */
static uint32_t take_character(const char **text)
{
        uint32_t code = 0;

        for (size_t left = character_bytes(*text); left > 0; left--)
                code = code << 8 | (unsigned char)*(*text)++;
        return code;
}

static uint32_t take_plain(const char **pattern)
{
        if (**pattern == '\\' && (*pattern)[1])
                ++*pattern;
        return take_character(pattern);
}

static const char *scan_set(const char *set, uint32_t code, bool *holds)
{
        bool negated = set[1] == '!' || set[1] == '^';
        bool found = false;

        set += 1 + negated;
        do {
                if (!*set)
                        return NULL;
                uint32_t first = take_plain(&set), last = first;

                if (set[0] == '-' && set[1] && set[1] != ']') {
                        set++;
                        last = take_plain(&set);
                }
                found |= first <= code && code <= last;
        } while (*set != ']');
        *holds = found != negated && code != '/';
        return set + 1;
}

const char *glob_element_end(const char *pattern)
{
        bool holds;

        if (*pattern == '[')
                return scan_set(pattern, 0, &holds);
        if (*pattern == '\\' && !pattern[1])
                return NULL;
        take_plain(&pattern);
        return pattern;
}

static bool element_takes(const char *element, uint32_t code)
{
        bool holds = false;

        if (*element == '?')
                return code != '/';
        if (*element != '[')
                return take_plain(&element) == code;
        scan_set(element, code, &holds);
        return holds;
}

static void mark(struct reach *reach, size_t place)
{
        while (reach->high < place)
                reach->at[++reach->high] = false;
        reach->at[place] = true;
}

/* Returns whether any place is left. */
static bool pass_element(struct reach *reach, const char *element)
{
        size_t lowest = SIZE_MAX;

        for (size_t place = reach->high + 1; place-- > reach->low;) {
                const char *next = reach->text + place;

                if (reach->at[place] && *next && element_takes(element, take_character(&next))) {
                        lowest = (size_t)(next - reach->text);
                        mark(reach, lowest);
                }
                reach->at[place] = false;
        }
        reach->low = lowest;
        return lowest != SIZE_MAX;
}

static void pass_star(struct reach *reach, bool crosses)
{
        for (size_t place = reach->low; place <= reach->high && place < reach->length; place++)
                if (reach->at[place] && (crosses || reach->text[place] != '/'))
                        mark(reach, place + character_bytes(reach->text + place));
}

/* Any number of whole folders, none included. */
static void pass_folders(struct reach *reach)
{
        for (size_t place = reach->low; place < reach->length; place++)
                if (reach->text[place] == '/')
                        mark(reach, place + 1);
}

static bool is_whole(const struct reach *reach)
{
        return reach->high == reach->length && reach->at[reach->length];
}

static bool follow(const char *pattern, const char *text, bool only_through)
{
        struct reach reach; /* Clearing all of it would take longer than most matches. */
        bool after_slash = true, plain_name = true;

        reach.text = text;
        reach.length = strlen(text);
        reach.low = reach.high = 0;
        reach.at[0] = true;
        if (reach.length >= PATH_BYTES)
                return false;
        while (*pattern) {
                size_t stars = *pattern == '*' ? strspn(pattern, "*") : 0;

                /* A tree includes its folder, unless that name is a wildcard: it may be a file's.
                 */
                if (*pattern == '/' && is_whole(&reach) &&
                    (only_through || (plain_name && strcmp(pattern, "/**") == 0)))
                        return true;
                if (stars > 1 && (only_through || !pattern[stars]))
                        return !only_through;
                if (stars > 1 && after_slash && pattern[stars] == '/') {
                        pass_folders(&reach);
                        pattern += stars + 1;
                        continue;
                }
                if (stars)
                        pass_star(&reach, stars > 1);
                else if (!pass_element(&reach, pattern))
                        return false;
                after_slash = *pattern == '/';
                plain_name = after_slash || (plain_name && !strchr("*?[", *pattern));
                pattern = stars ? pattern + stars : glob_element_end(pattern);
        }
        return !only_through && is_whole(&reach);
}

bool glob_matches(const char *pattern, const char *text)
{
        return follow(pattern, text, false);
}

bool glob_leads_through(const char *pattern, const char *folder)
{
        return strcmp(folder, "/") == 0 || follow(pattern, folder, true);
}
