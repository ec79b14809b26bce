/* The configuration: an INI file, then its drop-ins FILE.d/NAME.conf in the order of their names.
 * [mount] takes `source`, `mountpoint` and the rows of settings_options; [rules] takes `rule`.
 * A failure names the file, the line, the cause and the remedy. */
#pragma once

#include "base/settings.h"

#define CONFIG_MAX_FILE_BYTES MIB
#define CONFIG_MAX_LINE_BYTES 8192
#define CONFIG_MAX_DROP_INS 256

/* Checks a rule, and appends it to the text. Returns 1 if `failure` holds a warning. This layer
 * does not know rules: pass rule_text_append(), or NULL to skip them unchecked. */
typedef int config_rule_function(char *text, size_t size, const char *rule,
                                 struct failure *failure);

/* Gives the defaults, with the files read over them. Looks at nothing but the files, which need
 * not name a source or a mount point: those are then "". */
int config_read(const char *file, config_rule_function *add_rule, struct settings *settings,
                struct failure *failure);
/* After settings_parse() has read these arguments, which end with NULL: puts settings->config
 * beneath them, if there is one. */
int config_merge(char **arguments, config_rule_function *add_rule, struct settings *settings,
                 struct failure *failure);
/* Replaces each cache folder that has a `*` by one on every disk whose mount point matches. */
int config_find_disks(struct settings *settings, struct failure *failure);
