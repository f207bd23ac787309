/* The Rubies and tools that scripts/fetch puts in the cache. What is missing skips the test. */
#pragma once

#include "support/child.h"

#ifdef __aarch64__
#define SYSTEM_LOADER "/lib/ld-linux-aarch64.so.1"
#else
#define SYSTEM_LOADER "/lib64/ld-linux-x86-64.so.2"
#endif

/* `name` within the cache. */
const char *test_cached(const char *name);
/* The `ruby` of "system", "conda-3.4.8", "stripped-3.4.8", "debian-13", "dwarf-shared"... */
const char *test_ruby(const char *name);
/* A program from the cache, such as "profiler-cli", or else from PATH. */
const char *test_tool(const char *name);

/* The command that runs the named Ruby, without RubyGems and with the built fixtures at hand. */
const char *const *test_ruby_command(const char *name, const char *const *args);
/* Starts that command and waits for it to print "ready". */
struct child *test_ruby_start(const char *name, const char *const *args);

/* Every list below has some Rubies that are odd and some that are not. */
void test_note_ruby(const char *name);
bool test_ruby_is_odd(void);

/* Defines a test for each Ruby of a list. The body that follows has the Ruby's name in `ruby`. */
#define TEST_ON(rubies, suite, test)              \
    static void suite##_##test(const char *ruby); \
    rubies(TEST_ON_ONE, suite, test) static void suite##_##test(const char *ruby)

/* The same for a MEASURED_TEST. */
#define MEASURED_TEST_ON(rubies, suite, test)            \
    static void suite##_##test##_once(const char *ruby); \
    TEST_ON(rubies, suite, test)                         \
    {                                                    \
        while (measure_next_attempt())                   \
            suite##_##test##_once(ruby);                 \
    }                                                    \
    static void suite##_##test##_once(const char *ruby)

#define TEST_ON_ONE(suite, test, id, name) \
    Test(suite, test##_on_##id)            \
    {                                      \
        test_note_ruby(name);              \
        suite##_##test(name);              \
    }

/* clang-format off */
#ifdef __SANITIZE_ADDRESS__
/* Every branch of the readers is reached by fewer Rubies, which keeps the second run short. */
#define FULL_RUN_ONLY(...)
#else
#define FULL_RUN_ONLY(...) __VA_ARGS__
#endif

/* One stripped Ruby for each built-in layout. */
#define STRIPPED_RUBIES(X, ...)                                        \
    X(__VA_ARGS__, stripped_2_7_2, "stripped-2.7.2")                   \
    FULL_RUN_ONLY(X(__VA_ARGS__, debian_12, "debian-12"))              \
    X(__VA_ARGS__, stripped_3_2_2, "stripped-3.2.2")                   \
    FULL_RUN_ONLY(X(__VA_ARGS__, stripped_3_3_6, "stripped-3.3.6"))    \
    FULL_RUN_ONLY(X(__VA_ARGS__, debian_13, "debian-13"))              \
    FULL_RUN_ONLY(X(__VA_ARGS__, stripped_3_4_8, "stripped-3.4.8"))    \
    FULL_RUN_ONLY(X(__VA_ARGS__, stripped_4_0_2, "stripped-4.0.2"))    \
    X(__VA_ARGS__, stripped_4_0_6, "stripped-4.0.6")

#define ALL_RUBIES(X, ...)                                             \
    STRIPPED_RUBIES(X, __VA_ARGS__)                                    \
    X(__VA_ARGS__, conda_3_4_8, "conda-3.4.8")                         \
    X(__VA_ARGS__, dwarf_shared, "dwarf-shared")                       \
    FULL_RUN_ONLY(X(__VA_ARGS__, dwarf_static, "dwarf-static")         \
                  X(__VA_ARGS__, stripped_3_1_2, "stripped-3.1.2")     \
                  X(__VA_ARGS__, conda_2_7_2, "conda-2.7.2")           \
                  X(__VA_ARGS__, conda_3_1_2, "conda-3.1.2")           \
                  X(__VA_ARGS__, conda_3_2_2, "conda-3.2.2")           \
                  X(__VA_ARGS__, conda_3_3_6, "conda-3.3.6")           \
                  X(__VA_ARGS__, conda_4_0_2, "conda-4.0.2")           \
                  X(__VA_ARGS__, conda_4_0_6, "conda-4.0.6"))

/* Those with YJIT, M:N threads and Ractors that are fit for use. */
#define MODERN_RUBIES(X, ...)                                          \
    FULL_RUN_ONLY(X(__VA_ARGS__, stripped_3_3_6, "stripped-3.3.6")     \
                  X(__VA_ARGS__, conda_3_4_8, "conda-3.4.8"))          \
    X(__VA_ARGS__, stripped_4_0_6, "stripped-4.0.6")
/* clang-format on */
