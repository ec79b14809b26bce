#include <errno.h>

#include "../../../daemon/control/request.h"
#include "../unit.h"
#include "base/protocol.h"

#define STATUS "{\"version\":1,\"request\":\"status\""

static const struct request_type types[] = {
        {.name = "stats"},
        {.name = "status", .fields = REQUEST_PATH | REQUEST_LIST},
        {0},
};
static struct request request;

static int parse(const char *line)
{
        return request_parse(types, line, strlen(line), &request, NULL);
}

START_TEST(a_request_carries_any_name)
{
        ck_assert_int_eq(
                parse(STATUS ",\"list\":true,\"path\":\"/\\\"[[[[[[[[[[[[[[[[[\\\\xff\"}\r"), 0);
        ck_assert_ptr_eq(request.type, &types[1]);
        ck_assert_str_eq(request.path, "/\"[[[[[[[[[[[[[[[[[\xff");
        ck_assert(request.list);
}
END_TEST

START_TEST(each_kind_of_bad_request_has_its_error)
{
        static char long_line[PROTOCOL_MAX_REQUEST_BYTES + 1];

        ck_assert_int_eq(parse(""), -EBADMSG);
        ck_assert_int_eq(parse(STATUS ",\"path\":\"/a\\u0000b\"}"), -EBADMSG);
        ck_assert_int_eq(parse(STATUS ",\"path\":[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]}"), -EBADMSG);
        ck_assert_int_eq(parse("{\"version\":2,\"request\":\"stats\"}"), -EPROTONOSUPPORT);
        ck_assert_int_eq(parse("{\"version\":1,\"request\":7}"), -EOPNOTSUPP);
        ck_assert_int_eq(parse(STATUS "}"), -EINVAL);
        ck_assert_int_eq(parse(STATUS ",\"path\":\"/a/../..\"}"), -EINVAL);
        ck_assert_int_eq(parse(STATUS ",\"path\":\"/\",\"colour\":true}"), -EINVAL);
        memset(long_line, ' ', PROTOCOL_MAX_REQUEST_BYTES);
        ck_assert_int_eq(parse(long_line), -EMSGSIZE);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, a_request_carries_any_name);
        tcase_add_test(tests, each_kind_of_bad_request_has_its_error);
}
