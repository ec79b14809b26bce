#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define TEST_TIMEOUT_S 120

static char root[PATH_MAX / 2];

const char *unit_folder(void)
{
        static char folder[PATH_MAX];

        if (!folder[0]) {
                (void)snprintf(folder, sizeof(folder), "%s/XXXXXX", root);
                ck_assert_ptr_nonnull(mkdtemp(folder));
        }
        return folder;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
        return remove(path);
}

int main(void)
{
        const char *temporary = getenv("TMPDIR");

        (void)snprintf(root, sizeof(root), "%s/emberfs-unit-XXXXXX",
                       temporary ? temporary : "/tmp");
        if (!mkdtemp(root)) {
                perror(root);
                return EXIT_FAILURE;
        }

        Suite *suite = suite_create("emberfs");
        TCase *tests = tcase_create("unit");
        tcase_set_timeout(tests, TEST_TIMEOUT_S);
        unit_add_tests(tests);
        suite_add_tcase(suite, tests);

        SRunner *runner = srunner_create(suite);
        srunner_run_all(runner, CK_ENV);
        int failed = srunner_ntests_failed(runner);
        srunner_free(runner);
        nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
