/* The collector's flags are bits side by side, and a layout may have the wrong one. */
#include "support/harness.h"

/*
 * Each kind is made by a thread of that name. A heap with few free slots would make all major.
 * Without the pauses, a collection might overtake every attempt to name the thread's frames.
 */
static const char collect[] =
    "GC.disable; Array.new(100_000) { [] }.clear; GC.enable; 4.times { GC.start }\n"
    "{ minor: false, major: true }.each do |kind, full_mark|\n"
    "  Fixture.thread(kind.to_s) do\n"
    "    loop { Fixture.repeat_for(10) { GC.start(full_mark: full_mark) }; Fixture.spin(3); "
    "Thread.pass }\n"
    "  end\n"
    "end\n"
    "Fixture.await\n";

static json_t *layout_of(const char *ruby)
{
    struct child *target = test_ruby_start(ruby, ARGS(FIXTURE("awkward.rb")));
    json_t *layout =
        json_parse(command_output(ARGS(RBSAMPLE, "layout", "--pid", target->pid_text)));
    child_succeed(target);
    return layout;
}

static struct child *record_with_field_moved(const char *ruby, json_t *layout, const char *name,
                                             int distance, const char *script)
{
    json_t *field = json_object_get(json_at(layout, "fields"), name);
    cr_assert_not_null(field, "the layout has no %s", name);
    json_integer_set(field, json_integer_value(field) + distance);
    const char *file = test_file_write("layout.json", test_keep(json_dumps(layout, 0)));
    return run_launch(ARGS("--layout", file, "--native", "none"),
                      test_ruby_command(ruby, ARGS("-r", FIXTURE("support.rb"), "-e", script)));
}

static int count_markers(json_t *profile, const char *thread, const char *name)
{
    int count = 0;
    json_t *markers = json_at(json_pick(json_at(profile, "threads"), "name", thread), "markers");
    for (int row = 0; row < json_number_at(markers, "length"); row++)
        count += strcmp(firefox_string(profile, firefox_cell(markers, "name", row)), name) == 0;
    return count;
}

/* Ruby may turn a minor collection into a major one, and a sample may catch one as it starts. */
static void expect_right_kinds(struct child *recorder)
{
    for (const char *const *thread = ARGS("minor", "major"); *thread; thread++)
        run_wait_for(recorder, ARGS("--thread", *thread), "garbage collection", 50);
    json_t *profile = run_firefox(run_finish(recorder));
    cr_expect_gt(count_markers(profile, "*minor*", "GCMinor"),
                 2 * count_markers(profile, "*minor*", "GCMajor"));
    cr_expect_gt(count_markers(profile, "*major*", "GCMajor"),
                 2 * count_markers(profile, "*major*", "GCMinor"));
}

/* This is how the layout of Ruby 3.0.7 is wrong for 3.0.2. */
TEST_ON(STRIPPED_RUBIES, gc_flags, kinds_are_right_with_the_wrong_minor_flag)
{
    expect_right_kinds(record_with_field_moved(ruby, layout_of(ruby), "gc.minor", -1, collect));
}

Test(gc_flags, kinds_are_right_with_a_layout_file_that_has_only_the_flag)
{
    json_t *layout = layout_of("stripped-3.1.2");
    json_object_del(json_at(layout, "fields"), "gc.last_major");
    json_object_del(json_at(layout, "fields"), "gc.reason");
    expect_right_kinds(record_with_field_moved("stripped-3.1.2", layout, "gc.minor", -1, collect));
}

/* In Ruby 3.0.2, GC.compact leaves the bit that the layout names clear. */
Test(gc_flags, compaction_is_seen_without_its_flag)
{
    const char *script =
        "kept = Array.new(300_000) { 'x' * 9 }\n"
        "(kept.shuffle!.fill(0, 20_000) { 'y' * 9 }; GC.compact) until Fixture.cued?";
    json_t *layout = layout_of("stripped-3.1.2");
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    struct child *recorder =
        record_with_field_moved("stripped-3.1.2", layout, "gc.compacting", 1, script);
    run_wait_for(recorder, NO_OPTIONS, ";\\(compacting\\);$", 0);
    run_finish(recorder);
}

Test(gc_flags, a_flag_that_does_not_fit_switches_gc_off_with_a_warning)
{
    for (const char *const *name = ARGS("gc.mode", "gc.running", "gc.compacting"); *name; name++) {
        struct child *recorder = record_with_field_moved(
            "stripped-3.1.2", layout_of("stripped-3.1.2"), *name, 1, collect);
        run_wait_for(recorder, NO_OPTIONS, ";GC.start;", 50);
        struct run run = run_finish(recorder);
        cr_expect(strstr(run.outcome.err, "GC is not shown"), "%s: %s", *name, run.outcome.err);
        expect_none(run_stacks(run, NO_OPTIONS), "garbage collection");
    }
}
