/* The names and lines of real code: one row for each piece of it, on the line that was running. */
#include "support/harness.h"

/* Before 3.3 the pc moves after an instruction, and from then on before it. */
#define EACH_WAY_OF_MOVING_THE_PC(X, ...)                 \
    X(__VA_ARGS__, debian_12, "debian-12")                \
    FULL_RUN_ONLY(X(__VA_ARGS__, debian_13, "debian-13")) \
    X(__VA_ARGS__, stripped_4_0_6, "stripped-4.0.6")

/* The fixture's other threads are all in place before it branches. */
static struct run record_lines(const char *ruby)
{
    struct child *recorder =
        run_launch(NO_OPTIONS, test_ruby_command(ruby, ARGS(FIXTURE("lines.rb"))));
    run_wait_for(recorder, NO_OPTIONS, ";Object#branch;", 150);
    return run_finish(recorder);
}

MEASURED_TEST_ON(EACH_WAY_OF_MOVING_THE_PC, lines, are_those_that_ran_as_ruby_numbers_them)
{
    struct run run = record_lines(ruby);
    json_t *lines = run_table(run, "wall", "line", NO_OPTIONS);
    double busy = collapsed_count(run_stacks(run, NO_OPTIONS), ";Object#branch;");
    json_each (line, json_at(run_truth(run), "dead"))
        expect_under(table_self(lines, test_format("*/lines.rb:%.0f", json_number_value(line))),
                     1 + busy / 100);
    json_each (line, json_at(run_truth(run), "numbers"))
        json_pick(json_at(lines, "rows"), "name",
                  test_format("far.rb:%.0f", json_number_value(line)));
}

Test(names, are_made_utf_8_and_paths_absolute)
{
    struct run run = record_lines("system");
    const char *stacks = run_report(run, "collapsed", NO_OPTIONS);
    expect_contains(stacks, "計算表;Object#pause;");
    expect_contains(stacks, "итог;Object#pause;");
    json_pick(json_at(run_table(run, "wall", "file", NO_OPTIONS), "rows"), "name", "/*/config.ru");
}

MEASURED_TEST(names, of_native_code_do_not_outlive_its_library)
{
    struct run run =
        run_ruby("system", NO_OPTIONS,
                 ARGS(FIXTURE("plugins.rb"), BUILT_FIXTURE("apple.so"), BUILT_FIXTURE("berry.so")));
    const struct collapsed *stacks = run_stacks(run, NO_OPTIONS);
    cr_expect_eq(collapsed_count(stacks, ";Object#run_apple;.*;berry_work;"), 0);
    cr_expect_eq(collapsed_count(stacks, ";Object#run_berry;.*;apple_work;"), 0);
    expect_percent_over(collapsed_with(stacks, ";Object#run_apple;"), ";apple_work;", 40);
    expect_percent_over(collapsed_with(stacks, ";Object#run_berry;"), ";berry_work;", 40);
}

static void expect_one_row_each(const char *table)
{
    cr_expect_eq(test_count_in(table, "_html_erb"), 0);
    cr_expect_eq(test_count_in(table, " page.html.erb\n") + test_count_in(table, ":page.html.erb"),
                 1);
    cr_expect_eq(test_count_in(table, "<top (required)> of slow.rb"), 1);
    cr_expect_eq(test_count_in(table, "<top (required)> of quick.rb"), 1);
}

static struct run record_namesakes(void)
{
    struct child *recorder =
        run_launch(ARGS("--native", "none"),
                   test_ruby_command("system", ARGS("--enable-gems", FIXTURE("namesakes.rb"))));
    for (int worker = 0; worker < 3; worker++)
        run_wait_for(recorder, ARGS("--pid", child_wait_line(recorder, "worker")),
                     ";page.html.erb;Fixture.await;", 0);
    run_wait_for(recorder, NO_OPTIONS, " of slow.rb;Kernel#sleep;", 0);
    run_wait_for(recorder, NO_OPTIONS, " of quick.rb;Kernel#sleep;", 0);
    return run_finish(recorder);
}

Test(names, give_a_template_one_row_and_each_required_file_its_own)
{
    struct run run = record_namesakes();
    json_t *rows = json_at(run_table(run, "wall", "method", ARGS("--limit", "100000")), "rows");
    for (const char *const *name = ARGS("page.html.erb", "* of slow.rb", "* of quick.rb"); *name;
         name++)
        cr_expect_gt(json_number_at(json_pick(rows, "name", *name), "total"), 0, "%s", *name);
    cr_expect_null(json_find(rows, "name", "*_html_erb*"));

    command_output(ARGS(RBSAMPLE, "report", run.recording, "-o", "a.pprof"));
    expect_one_row_each(command_output(ARGS("env", test_format("GOCACHE=%s", test_path("go")),
                                            test_tool("go"), "tool", "pprof", "-top",
                                            "-nodefraction=0", "-nodecount=0", "a.pprof")));
    command_output(ARGS(RBSAMPLE, "report", run.recording, "-o", "a.callgrind"));
    /* This reader lists a function twice if its file is in the working folder. */
    expect_one_row_each(
        command_output(ARGS("env", "-C", "/", test_tool("callgrind_annotate"), "--auto=no",
                            "--inclusive=yes", "--threshold=100", test_path("a.callgrind"))));
    json_t *shared = json_at(run_firefox(run), "shared");
    size_t templates = 0;
    json_each (name, json_at(shared, "funcTable/name")) {
        const char *text =
            json_text_at(shared, test_format("stringArray/%.0f", json_number_value(name)));
        templates += strcmp(text, "page.html.erb") == 0;
        expect_lacks(text, "_html_erb");
        cr_expect_str_neq(text, "<top (required)>");
    }
    cr_expect_eq(templates, 1);
}
