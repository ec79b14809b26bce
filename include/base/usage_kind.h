/* What reads are broken down by, as the daemon and its clients both name it. */
#pragma once

enum usage_kind {
        USAGE_DATASET, /* named by its path from the mount's root */
        USAGE_UID,     /* named by its number */
        USAGE_JOB,
        USAGE_KIND_COUNT,
};

/* "dataset", "uid" or "job". */
static inline const char *usage_kind_name(enum usage_kind kind)
{
        return kind == USAGE_DATASET ? "dataset" : kind == USAGE_UID ? "uid" : "job";
}
