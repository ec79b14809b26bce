#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../unit.h"
#include "base/descriptors.h"

START_TEST(only_an_inherited_descriptor_can_be_claimed_and_only_once)
{
        int inherited = fcntl(STDERR_FILENO, F_DUPFD, 500);
        int own = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

        ck_assert_int_eq(descriptors_inherit(), 0);
        ck_assert(descriptors_claim(inherited));
        ck_assert(!descriptors_claim(inherited));
        ck_assert(!descriptors_claim(own));
        ck_assert(!descriptors_claim(dup(own)));
        ck_assert(!descriptors_claim(STDERR_FILENO));
        ck_assert(!descriptors_claim(-1));
        ck_assert(!descriptors_claim(1 << 30));
}
END_TEST

START_TEST(unclaimed_descriptors_close_and_claimed_ones_stay)
{
        int ends[2];

        ck_assert_int_eq(pipe(ends), 0);
        ck_assert_int_eq(descriptors_inherit(), 0);
        /* Check's own descriptors must stay too. */
        for (int fd = 0; fd < 1024; fd++)
                if (fd != ends[1])
                        descriptors_claim(fd);
        descriptors_close_unclaimed();

        struct pollfd reader = {.fd = ends[0]};

        ck_assert_int_eq(poll(&reader, 1, 60000), 1);
        ck_assert_int_eq(reader.revents, POLLHUP);
}
END_TEST

START_TEST(the_limit_is_the_soft_one)
{
        struct rlimit limit = {.rlim_cur = 100, .rlim_max = 200};

        ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
        ck_assert_uint_eq(descriptors_limit(), 100);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, only_an_inherited_descriptor_can_be_claimed_and_only_once);
        tcase_add_test(tests, unclaimed_descriptors_close_and_claimed_ones_stay);
        tcase_add_test(tests, the_limit_is_the_soft_one);
}
