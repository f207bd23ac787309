/* Following forks, execs, wrappers and daemons. */
#include "support/harness.h"

#include <sys/stat.h>

#define TREE FIXTURE("tree.rb")
#define PARENT_WORK "^;<main>;Object#parent_work;"
#define CHILD_WORK "^;<main>;Object#child_work;"

static const char *pid_of(json_t *worker)
{
    return test_format("%.0f", json_number_at(worker, "pid"));
}

static struct child *tree_launch(const char *ruby, const char *const *options,
                                 const char *const *args)
{
    return run_launch(options, test_ruby_command(ruby, args_join(ARGS(TREE, "--cued"), args)));
}

/* Lets the fixture go on once its present work is in the recording. */
static void cue_after(struct child *recorder, const char *pattern, double least)
{
    run_wait_for(recorder, NO_OPTIONS, pattern, least);
    child_send(recorder, "");
}

static void wait_for_worker(struct child *recorder, json_t *worker, double least)
{
    run_wait_for(recorder, ARGS("--pid", pid_of(worker)), ";Object#child_work;", least);
}

static void expect_track(json_t *profile, json_t *worker)
{
    json_t *track = json_pick(json_at(profile, "threads"), "pid", pid_of(worker));
    expect_contains(json_text_at(track, "processName"), json_text_at(worker, "title"));
}

/* Through 3.2 a forked thread keeps its parent's id. */
#define FORKING_RUBIES(X, ...)                       \
    X(__VA_ARGS__, system, "system")                 \
    X(__VA_ARGS__, stripped_3_2_2, "stripped-3.2.2") \
    X(__VA_ARGS__, stripped_4_0_6, "stripped-4.0.6")

TEST_ON(FORKING_RUBIES, tree, gives_each_fork_a_track)
{
    struct child *recorder = tree_launch(ruby, NO_OPTIONS, ARGS("forks", "3"));
    for (int count = 0; count < 3; count++) {
        wait_for_worker(recorder, json_parse(child_wait_line(recorder, "worker")), 50);
        child_send(recorder, "");
    }
    struct run run = run_finish(recorder);
    json_t *profile = run_firefox(run);
    cr_assert_eq(json_array_size(run_truth(run)), 3);
    json_each (worker, run_truth(run))
        expect_track(profile, worker);
}

/* The share of some work that went by before its process was found. */
static double percent_missed(const struct collapsed *stacks, const char *pattern, double duration)
{
    return 100 * (1 - collapsed_count(stacks, pattern) / duration);
}

static double percent_missed_of(struct run run, json_t *worker, double duration)
{
    const char *const *report = ARGS(RBSAMPLE, "report", run.recording, "-f", "collapsed");
    /* A process that was missed altogether makes `report` fail. */
    const char *stacks = command_run(args_join(report, ARGS("--pid", pid_of(worker)))).out;
    return percent_missed(collapsed_parse(stacks), ";Object#child_work;", duration);
}

MEASURED_TEST_ON(FORKING_RUBIES, tree, has_most_of_ten_short_forks)
{
    struct run run = run_ruby(ruby, NO_OPTIONS, ARGS(TREE, "forks", "10"));
    json_t *profile = run_firefox(run);
    cr_assert_eq(json_array_size(run_truth(run)), 10);
    json_each (worker, run_truth(run)) {
        if (expect_under(percent_missed_of(run, worker, 100), 50))
            json_pick(json_at(profile, "threads"), "pid", pid_of(worker));
    }
}

Test(tree, is_left_out_by_no_children)
{
    struct child *recorder =
        tree_launch("system", ARGS("--no-children"), ARGS("forks", "10", "--brief"));
    cue_after(recorder, PARENT_WORK, 500);
    const struct collapsed *stacks = run_stacks(run_finish(recorder), NO_OPTIONS);
    expect_none(stacks, ";Object#child_work;");
    cr_expect_gt(collapsed_count(stacks, PARENT_WORK), 500);
}

Test(tree, has_children_from_before_and_after_attaching)
{
    struct child *parent = test_ruby_start("system", ARGS(TREE, "--cued", "on-cue"));
    const char *const *snapshot = ARGS(RBSAMPLE, "snapshot", "--json", "--pid", parent->pid_text);
    cr_expect_eq(json_array_size(json_at(json_parse(command_output(snapshot)), "processes")), 2);
    json_t *alone = json_parse(command_output(args_join(snapshot, ARGS("--no-children"))));
    cr_expect_eq(json_array_size(json_at(alone, "processes")), 1);

    struct child *recorder = run_start(parent->pid_text, NO_OPTIONS);
    child_send(parent, "");
    json_t *workers = json_parse(child_wait_line(parent, "truth"));
    cr_assert_eq(json_array_size(workers), 2);
    json_each (worker, workers)
        wait_for_worker(recorder, worker, 100);
    child_succeed(parent);
    child_succeed(recorder);
}

static void expect_both_halves(struct run run)
{
    const struct collapsed *stacks = run_stacks(run, NO_OPTIONS);
    cr_expect_gt(collapsed_count(stacks, PARENT_WORK), 100);
    cr_expect_gt(collapsed_count(stacks, CHILD_WORK), 100);
}

static void expect_exec_followed(const char *ruby)
{
    struct child *recorder =
        tree_launch("system", NO_OPTIONS, ARGS("exec", test_ruby(ruby), "--disable-gems"));
    cue_after(recorder, PARENT_WORK, 100);
    cue_after(recorder, CHILD_WORK, 100);
    expect_both_halves(run_finish(recorder));
}

Test(tree, follows_exec_into_another_version)
{
    expect_exec_followed("stripped-3.4.8");
}

Test(tree, follows_exec_of_the_same_ruby)
{
    expect_exec_followed("system");
}

Test(tree, follows_a_daemon_to_its_end)
{
    struct child *recorder = tree_launch("system", NO_OPTIONS, ARGS("daemon"));
    cue_after(recorder, PARENT_WORK, 100);
    wait_for_worker(recorder, json_parse(child_wait_line(recorder, "truth")), 300);
    expect_both_halves(run_finish(recorder));
}

MEASURED_TEST(tree, misses_little_after_an_exec_or_of_a_daemon)
{
    for (const char *const *ruby = ARGS("system", "stripped-3.4.8"); *ruby; ruby++) {
        struct run run =
            run_ruby("system", NO_OPTIONS, ARGS(TREE, "exec", test_ruby(*ruby), "--disable-gems"));
        expect_under(percent_missed(run_stacks(run, NO_OPTIONS), PARENT_WORK, 200), 50);
        expect_under(percent_missed(run_stacks(run, NO_OPTIONS), CHILD_WORK, 200), 50);
    }
    struct run run = run_ruby("system", NO_OPTIONS, ARGS(TREE, "daemon"));
    expect_under(percent_missed_of(run, run_truth(run), 400), 25);
}

Test(tree, passes_over_other_programs_quietly)
{
    struct child *recorder = tree_launch("system", ARGS("-q"), ARGS("strangers"));
    cue_after(recorder, PARENT_WORK, 500);
    struct run run = run_finish(recorder);
    cr_expect_str_empty(without_load_warnings(run.outcome.err));
    json_t *processes = json_at(run_table(run, "wall", "process", NO_OPTIONS), "rows");
    cr_expect_eq(json_array_size(processes), 1, "%s", json_show(processes));
}

Test(tree, finds_ruby_under_a_shell)
{
    const char *script = "sleep 0.1; \"$@\"; true";
    const char *const *ruby = test_ruby_command("system", ARGS(FIXTURE("spin.rb"), "--cued"));
    expect_spin_profile(spin_launched(NO_OPTIONS, args_join(ARGS("sh", "-c", script, "sh"), ruby)));
}

Test(tree, finds_ruby_behind_a_version_manager)
{
    const char *manager = test_format("#!/usr/bin/env bash\nversion=$(cat .ruby-version)\n"
                                      "exec \"%s/conda-$version/bin/ruby\" --disable-gems \"$@\"\n",
                                      test_cached("rubies"));
    test_ruby("conda-3.3.6");
    test_file_write(".ruby-version", "3.3.6\n");
    cr_assert_eq(chmod(test_file_write("manager", manager), 0755), 0);
    cr_assert_eq(chmod(test_file_write("ruby", "#!/bin/sh\nexec ./manager \"$@\"\n"), 0755), 0);
    expect_spin_profile(spin_launched(NO_OPTIONS, ARGS("./ruby", FIXTURE("spin.rb"), "--cued")));
}

Test(tree, follows_bundle_exec)
{
    const char *ruby = test_ruby("system");
    test_file_write("Gemfile", "");
    test_file_write("pause.rb", "Kernel.singleton_class.prepend(Module.new do\n"
                                "  def exec(*) $stdin.gets; super end\n"
                                "end)\n");
    const char *bundle =
        command_output(ARGS(ruby, "-e", "print Gem.bin_path('bundler', 'bundle')"));
    struct child *recorder =
        run_launch(NO_OPTIONS, ARGS("env", "HOME=.", ruby, "-r./pause.rb", bundle, "exec", ruby,
                                    TREE, "--cued", "child"));
    cue_after(recorder, ";Bundler::CLI.*;IO#gets;", 0);
    cue_after(recorder, CHILD_WORK, 100);
    const struct collapsed *stacks = run_stacks(run_finish(recorder), NO_OPTIONS);
    cr_expect_gt(collapsed_count(stacks, ";Bundler::CLI"), 0);
    cr_expect_gt(collapsed_count(stacks, CHILD_WORK), 100);
}

MEASURED_TEST(tree, that_is_too_big_lowers_the_rate_evenly_and_says_so)
{
    use_capture("ptrace");
    struct run run = run_ruby("system", ARGS("-r", "10000"), ARGS(TREE, "crowd", "16"));
    expect_contains(run.outcome.err, "rate");
    json_t *processes = run_table(run, "wall", "process", NO_OPTIONS);
    json_each (worker, run_truth(run)) {
        const char *title = json_text_at(worker, "title");
        expect_near(table_self(processes, test_format("*%s", title)), 2500, 600);
    }
}
