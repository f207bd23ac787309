/* One test's own things: its strings, its temporary folder, its deadlines, and skipping. */
#pragma once

#include "rbsample/base/alloc.h"
#include "rbsample/base/clock.h"
#include "support/measure.h"

#include <criterion/criterion.h>
#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

#define RBSAMPLE (BUILD_DIR "/rbsample")
#define FIXTURE(name) (SOURCE_DIR "/fixtures/" name)
#define BUILT_FIXTURE(name) (BUILD_DIR "/fixtures/" name)

/* Polls until `condition` holds. Fails when it never does. */
#define WAIT_UNTIL(condition)                                  \
    for (nanoseconds wait_start_ = clock_now(); !(condition);) \
    test_pause(wait_start_, #condition)

/* Takes over memory from malloc. */
void *test_keep(void *allocated) __attribute__((returns_nonnull));
char *test_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* A folder that is removed when the test ends, however it ends. Children start in it. */
const char *test_folder(void);
/* `name` within that folder. An absolute path is returned as it is, here and below. */
const char *test_path(const char *name);
bool test_file_exists(const char *name);
char *test_file_read(const char *name) __attribute__((returns_nonnull));
/* Returns the file's path. */
const char *test_file_write(const char *name, const char *text);

/* Kills this process, and the group that it leads, when the test ends. */
void test_adopt(pid_t pid);
/* Takes that back, for an id that may now be given to another process. */
void test_disown(pid_t pid);

/* Has the folder removed and the children killed. The next use makes a new folder. */
void test_start_afresh(void);
/* Adds a line to the file that this environment variable names, if it is set. */
void test_log(const char *variable, const char *line);

/* Ends the test as skipped, or as failed when CI=true. */
void test_skip(const char *reason) __attribute__((noreturn));
/* Ends the test as failed. */
void test_fail(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));

/* Sleeps for a moment. False once a wait that began at `start` has gone on for too long. */
bool test_keep_waiting(nanoseconds start);
/* The same, but fails the test. */
void test_pause(nanoseconds start, const char *awaited);

/* How many times `part` is in the text. */
int test_count_in(const char *text, const char *part);

#define expect_contains(text, part) test_expect_contains(text, part, true, __FILE__, __LINE__)
#define expect_lacks(text, part) test_expect_contains(text, part, false, __FILE__, __LINE__)

void test_expect_contains(const char *text, const char *part, bool wanted, const char *file,
                          int line);
