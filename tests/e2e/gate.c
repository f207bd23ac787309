/* `compare`, and `diff` on real runs. How well the verdicts hold up is measured by bench/gate. */
#include "support/harness.h"

#include <glob.h>

static const char *thirds(const char *scales)
{
    return test_format("'%s' --disable-gems -r '%s' '%s' %s", test_ruby("system"),
                       FIXTURE("sampled.rb"), FIXTURE("thirds.rb"), scales);
}

static struct outcome compare(const char *base, const char *new, const char *const *options)
{
    return command_run(args_join(ARGS("env", test_format("TMPDIR=%s", test_folder()), RBSAMPLE,
                                      "compare", "--base", base, "--new", new),
                                 options));
}

static bool any_file_matches(const char *pattern)
{
    glob_t found;
    bool any = glob(test_path(pattern), 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

MEASURED_TEST(gate, compare_names_a_much_slower_method_and_diff_agrees)
{
    struct outcome outcome =
        compare(thirds("0.2 0.1 0.2"), thirds("0.2 2 0.2"),
                ARGS("--runs", "8", "--fail-over", "100%", "--keep", "runs/kept", "-f", "json"));
    expect_contains(outcome.err, "8 of 8 pairs");
    json_t *result = json_parse(outcome.out);
    /* The truth is 1,900%. The verdict and the ranking follow only from runs that show as much. */
    json_t *second = json_pick(json_at(result, "rows"), "name", "Thirds#second");
    if (!expect_over(json_number_at(second, "interval_percent/0"), 800))
        return;
    cr_expect_eq(outcome.status, 1, "%s%s", outcome.out, outcome.err);
    cr_expect_str_eq(json_text_at(result, "rows/0/name"), "Thirds#second", "%s", outcome.out);
    cr_expect(json_is_true(json_at(result, "paired")));

    json_t *again = json_parse(command_output(
        ARGS(RBSAMPLE, "diff", "runs/kept/base", "runs/kept/new", "--format", "json")));
    cr_expect(json_is_true(json_at(again, "paired")));
    cr_expect_eq(json_number_at(again, "new_runs"), 8);
    cr_expect_float_eq(json_number_at(again, "total/new_ms"),
                       json_number_at(result, "total/new_ms"), 0.01);

    expect_refusal(compare("true", "true", ARGS("--keep", "runs/kept")), 1, "already");
}

Test(gate, each_pair_has_both_commands_and_their_output_stays_out_of_the_report)
{
    const char *work = thirds("0.1 0.1 0.1");
    struct outcome outcome = compare(test_format("echo b >>order; echo noise; %s", work),
                                     test_format("echo n >>order; echo noise >&2; %s", work),
                                     ARGS("--runs", "2", "--quiet", "-f", "json"));
    cr_expect_eq(outcome.status, 0);
    cr_expect_str_empty(without_load_warnings(outcome.err));
    cr_expect_eq(json_number_at(json_parse(outcome.out), "base_runs"), 2);
    const char *order = test_file_read("order");
    cr_assert_eq(strlen(order), 8);
    cr_expect(order[0] != order[2] && order[4] != order[6], "%s", order);
    cr_expect_not(any_file_matches("rbsample-*"));
}

Test(gate, a_failing_command_fails_the_gate)
{
    const char *work = thirds("0.1 0.1 0.1");
    const char *const *options = ARGS("--fail-over", "10%", "-o", "pr.md");
    struct outcome outcome = compare(work, test_format("%s; echo broken; exit 3", work), options);
    expect_refusal(outcome, 2, "status 3");
    expect_contains(outcome.err, "broken\n");
    expect_contains(outcome.err, "the new command");
    expect_refusal(compare("no-such-program", work, options), 2, "status 127");
    expect_refusal(compare("true", work, options), 2,
                   "base command, `true`, failed: nothing was recorded");
    expect_refusal(compare(work, work, ARGS("--keep", "")), 2, "--keep needs");
    /* Whichever side runs first, no recording is left to refuse the next try. */
    const char *failing = test_format("%s; exit 3", work);
    expect_refusal(compare(failing, failing, ARGS("--keep", "runs")), 1, "status 3");
    cr_expect_not(any_file_matches("runs/*/*"));
    expect_refusal(compare(work, work, ARGS("--keep", test_file_write("file", ""))), 1, "folder");
    cr_expect_not(any_file_matches("*pr.md*"));
    cr_expect_not(any_file_matches("rbsample-*"));
}

MEASURED_TEST(gate, repeated_recordings_are_compared_unpaired)
{
    const char *const sides[][2] = {{"base", "0.2"}, {"new", "2"}};
    for (size_t i = 0; i < ARRAY_COUNT(sides); i++)
        command_output(ARGS(RBSAMPLE, "record", "--repeat", "3", "-o", sides[i][0], "--",
                            test_ruby("system"), "--disable-gems", "-r", FIXTURE("sampled.rb"),
                            FIXTURE("thirds.rb"), "0.2", "0.2", sides[i][1]));
    json_t *result =
        json_parse(command_output(ARGS(RBSAMPLE, "diff", "base", "new", "-f", "json")));
    cr_expect(json_is_false(json_at(result, "paired")));
    cr_expect_eq(json_number_at(result, "base_runs"), 3);
    json_t *row = json_pick(json_at(result, "rows"), "name", "Thirds#third");
    expect_over(json_number_at(row, "change_percent"), 100);
}
