/* What is retried and what is not, and the limit on retries. */
#include "support/support.h"

#define SUBJECT (BUILD_DIR "/tests/support/measure_subject")
#define CHECK_RETRIES (SOURCE_DIR "/scripts/check-retries")

static int count_lines(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

/* Runs a test of measure_subject.c, in an environment that has none of this run's settings. */
static void expect_verdict(const char *name, int status, int retries)
{
    const char *log = test_format("RBSAMPLE_RETRY_LOG=%s", test_file_write("retries", ""));
    struct outcome outcome =
        command_run(ARGS("env", "-i", "ASAN_OPTIONS=detect_leaks=0", log, SUBJECT, "--filter",
                         test_format("subject/%s", name)));
    cr_expect_eq(outcome.status, status, "%s: %s", name, outcome.err);
    expect_contains(outcome.err, "Tested: 1 ");
    expect_contains(outcome.err, "Crashing: 0 ");
    cr_expect_eq(count_lines(test_file_read("retries")), retries, "%s: %s", name, outcome.err);
}

Test(retries, are_given_to_a_share_twice_at_most)
{
    expect_verdict("share_that_is_right", 0, 0);
    expect_verdict("share_missed_once", 0, 1);
    expect_contains(test_file_read("retries"), "subject/share_missed_once: ");
    expect_contains(test_file_read("retries"), "share is 40.00, not 47.00 to 53.00\n");
    expect_verdict("share_missed_twice", 0, 2);
    expect_verdict("share_missed_thrice", 1, 2);
}

Test(retries, are_never_given_to_a_fact)
{
    for (const char *const *name =
             ARGS("exact_number", "integer", "nothing_sampled", "share_of_nothing");
         *name; name++)
        expect_verdict(*name, 1, 0);
}

Test(retries, do_not_undo_a_broken_fact)
{
    expect_verdict("fact_beside_a_missed_share", 1, 1);
}

Test(retries, are_not_offered_to_a_test_without_an_estimate)
{
    expect_verdict("no_estimate", 1, 0);
}

Test(retries, are_required_of_a_test_with_an_estimate)
{
    expect_verdict("share_in_a_plain_test", 1, 0);
}

Test(retries, stop_the_background_until_they_are_done)
{
    struct child *background = child_start(ARGS("cat"));
    command_output(ARGS("env", "-i", "ASAN_OPTIONS=detect_leaks=0",
                        test_format("RBSAMPLE_BACKGROUND_GROUP=%d", background->pid), SUBJECT,
                        "--filter", "subject/background_is_stopped"));
    child_send(background, "awake");
    cr_expect_str_empty(child_wait_line(background, "awake"));
}

static struct outcome check_retries(const char *log)
{
    return command_run(ARGS(CHECK_RETRIES, "2", test_file_write("retries", log)));
}

Test(retries, are_listed_and_fail_the_run_past_the_limit)
{
    struct outcome none = check_retries("");
    cr_expect_eq(none.status, 0);
    expect_contains(none.err, "Retries: 0 of 2");

    struct outcome some = check_retries("a/b: first\nc/d: second\n");
    cr_expect_eq(some.status, 0);
    expect_contains(some.err, "Retries: 2 of 2");
    expect_contains(some.err, "c/d: second");

    struct outcome many = check_retries("a/b: first\na/b: second\nc/d: third\n");
    cr_expect_eq(many.status, 1);
    expect_contains(many.err, "too many");
}
