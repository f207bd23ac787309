/* What `diff` writes, and what it refuses. */
#include "profile/sample.h"
#include "runs.h"

#define ODD "Shop#<b>|@all"

static void write_slowdown(void)
{
    runs_write((struct runs){
        WORK({"<main>;" ODD, 100}, {"<main>;Shop#same", 200}, {"<main>;Shop#quick", 100}),
        .new = WORK({"<main>;" ODD, 130}, {"<main>;Shop#same", 200}, {"<main>;Shop#quick", 50})});
}

static struct outcome run_diff(const char *const *args)
{
    return command_run(args_join(ARGS(RBSAMPLE, "diff"), args));
}

static void expect_error(const char *const *args, int status, const char *cause)
{
    struct outcome outcome = run_diff(args);
    cr_expect_eq(outcome.status, status, "%d: %s", outcome.status, outcome.err);
    expect_contains(outcome.err, cause);
    cr_expect_str_empty(outcome.out);
}

Test(diff_command, text_leads_with_the_verdict_and_fails_only_on_request)
{
    write_slowdown();
    struct outcome outcome = run_diff(ARGS("base", "new"));
    cr_expect_eq(outcome.status, 0);
    cr_expect_eq(strstr(outcome.out, "Regression: " ODD), outcome.out, "%s", outcome.out);
    expect_contains(outcome.out, "/pull/shop.rb:14");
    expect_contains(outcome.out, "faster  Shop#quick");
    cr_expect_eq(run_diff(ARGS("base", "new", "--fail-over", "12.5%")).status, 1);
    cr_expect_eq(run_diff(ARGS("base", "new", "--fail-over", "50")).status, 0);
    cr_expect_eq(run_diff(ARGS("base", "base", "--fail-over", "1%")).status, 0);
}

Test(diff_command, an_inconclusive_verdict_names_the_noise)
{
    const struct work *work = WORK({"<main>;Shop#same", 200});
    runs_write((struct runs){work, work, .count = 4, .machine_noise = 0.25, .seed = 3});
    const char *text = run_diff(ARGS("base", "new")).out;
    expect_contains(
        text,
        "slower, or it may be noise\nThe runs are noisy: with the same code they vary by about ");
    runs_write(
        (struct runs){work, WORK({"<main>;Shop#same", 219}), .count = 4, .machine_noise = 0.02});
    text = run_diff(ARGS("base", "new")).out;
    expect_contains(text, "Inconclusive");
    expect_lacks(text, "nois");
}

Test(diff_command, markdown_keeps_names_as_text)
{
    write_slowdown();
    cr_expect_eq(run_diff(ARGS("base", "new", "--fail-over", "10%", "-o", "pr.md")).status, 1);
    const char *page = test_file_read("pr.md");
    expect_contains(page, "### Regression: Shop#&lt;b&gt;\\|`@all`");
    expect_contains(page, "| SLOWER | Shop#&lt;b&gt;\\|`@all`");
    expect_lacks(page, ODD);
}

Test(diff_command, wrong_usage_is_explained)
{
    expect_error(ARGS("base"), 2, "name the base and the new");
    expect_error(ARGS("a", "b", "c"), 2, "folder");
    expect_error(ARGS("a", "b", "--fail-over", "ten"), 2, "a percentage");
    expect_error(ARGS("a", "b", "--fail-over", "-5%"), 2, "a percentage");
    expect_error(ARGS("a", "b", "-f", "pprof"), 2, "flamegraph");
    expect_error(ARGS("a", "b", "-o", "out.pdf"), 2, "names no format");
}

Test(diff_command, an_error_is_never_taken_for_a_verdict)
{
    write_slowdown();
    expect_error(ARGS("base", "missing"), 1, "missing");
    expect_error(ARGS("base", "missing", "--fail-over", "10%"), 2, "missing");
    expect_error(ARGS("base", "new", "--fail-over", "10%", "-o", "no/pr.md"), 2, "no/pr.md");
    expect_error(ARGS("base", "new", "-f", "text", "-o", "new/0.rbsample"), 1, "is a recording");

    struct draft idle = draft_open("idle.rbsample", SAMPLE_START);
    expect_error(ARGS("base", draft_finish(&idle), "--fail-over", "10%"), 2, "no CPU time");
}

Test(diff_command, a_run_that_stopped_early_fails_the_gate)
{
    write_slowdown();
    size_t size;
    const uint8_t *bytes = bytes_read(sample_write("whole.rbsample", 0), &size);
    bytes_write("new/cut.rbsample", bytes, size - 1);
    expect_error(ARGS("base", "new", "--fail-over", "10%"), 2, "cut.rbsample is incomplete");
    struct outcome lenient = run_diff(ARGS("base", "new"));
    cr_expect_eq(lenient.status, 0);
    expect_contains(lenient.err, "warning");

    struct draft failed = draft_open("failed.rbsample", SAMPLE_START);
    profile_writer_meta(failed.writer, "exit_status", "7");
    expect_error(ARGS("base", draft_finish(&failed), "--fail-over", "10%"), 2, "status 7");
}

/* The fill of the box whose title starts with `name`. */
static const char *colour_of(const char *picture, const char *name)
{
    const char *box = strstr(picture, test_format("<title>%s\n", name));
    cr_assert_not_null(box, "no box for %s in %s", name, picture);
    return test_format("%.7s", strstr(box, "fill=\"") + strlen("fill=\""));
}

Test(diff_command, the_flame_graph_is_red_where_slower_and_blue_where_faster)
{
    write_slowdown();
    cr_assert_eq(run_diff(ARGS("base", "new", "-o", "change.svg")).status, 0);
    const char *picture = test_file_read("change.svg");
    long slower = strtol(colour_of(picture, "Shop#&lt;b&gt;|@all") + 1, NULL, 16);
    long same = strtol(colour_of(picture, "Shop#same") + 1, NULL, 16);
    long faster = strtol(colour_of(picture, "Shop#quick") + 1, NULL, 16);
    cr_expect_gt(slower >> 16, slower & 0xff);
    cr_expect_eq(same >> 16, same & 0xff);
    cr_expect_lt(faster >> 16, faster & 0xff);

    const char *page = run_diff(ARGS("base", "new", "-f", "flamegraph")).out;
    expect_contains(page, "<!DOCTYPE html>");
    expect_contains(page, "over 10% slower");
    expect_lacks(page, ODD);
}
