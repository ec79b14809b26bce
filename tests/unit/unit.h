/* What every unit test program shares. main.c runs the suite that the program defines. */
#pragma once

#include <check.h>

/* Adds the program's tests. */
void unit_add_tests(TCase *tests);

/* An empty folder for the running test, removed when the program ends. */
const char *unit_folder(void);
