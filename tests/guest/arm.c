/* rbsample on aarch64, and this machine's rbsample on what that one leaves. */
#include "guest/guest.h"
#include "support/backtrace.h"
#include "support/observe.h"

#ifdef __aarch64__
#define ARM_RBSAMPLE RBSAMPLE
#else
#define ARM_RBSAMPLE (SOURCE_DIR "/build-arm64/rbsample")
#endif

struct arm_ruby {
    const char *root;
    const char *ruby;   /* its path there */
    const char *layout; /* the source of the one that must fit */
    const char *cpu;    /* QEMU's model, or NULL for one that has pointer authentication */
};

static json_t *process_in(const char *step)
{
    return json_at(json_parse(guest_step_succeeded(step).out), "processes/0");
}

static void expect_backtraces(void)
{
    json_t *process = process_in("awkward");
    cr_expect(snapshot_is_unwound(process), "%s", json_show(process));
    snapshot_drop_native_frames(process);
    json_t *truth = json_parse(test_file_read("awkward.log") + strlen("ready"));
    const char *difference = awkward_difference(truth, process);
    cr_expect_null(difference, "%s", difference);
}

static void expect_other_commands(struct arm_ruby arm)
{
    json_t *layout = json_parse(guest_step_succeeded("layout").out);
    cr_expect_str_eq(json_text_at(layout, "arch"), "aarch64");
    cr_expect_str_eq(json_text_at(layout, "source"), arm.layout);
    cr_expect_str_empty(guest_step("layout").err);
    expect_contains(guest_step_succeeded("heap").out, "Thread(\"long\")");
    expect_contains(guest_step_succeeded("doctor").out, "--retained will not work");
    expect_lacks(guest_step("doctor").out, "--exact can be used");
    expect_refusal(guest_step("exact"), 1, "does not use on aarch64");
    expect_refusal(guest_step("retained"), 1, "does not use on aarch64");
}

static json_t *read_core(struct arm_ruby arm, const char *core)
{
    const char *root = test_cached(test_format("guests/roots/%s", arm.root));
    return json_at(
        json_parse(command_output(ARGS(RBSAMPLE, "snapshot", "--json", "--locals", "--native",
                                       "all", "--root", root, "--core", core))),
        "processes/0");
}

/* A core has the link register, so it also checks the caller that was found without one. */
static void expect_core_like_process(struct arm_ruby arm, const char *name, const char *signal)
{
    json_t *live = process_in(name);
    json_t *core = read_core(arm, test_format("%s.core", name));
    cr_expect_str_eq(json_text_at(core, "signal"), signal);
    cr_expect_eq(json_array_size(json_at(live, "threads")), 3);
    for (const char *const *path =
             ARGS("threads/0/frames", "threads/1/frames", "threads/1/state", "threads/2/frames",
                  "threads/2/waits_for", "fibers/0/frames");
         *path; path++)
        cr_expect(json_equal(json_at(live, *path), json_at(core, *path)), "%s %s: %s\nlive: %s",
                  name, *path, json_show(json_at(core, *path)), json_show(json_at(live, *path)));
    json_pick(json_at(core, "threads/0/frames"), "label", "__libc_start_main");
}

static void expect_recording(const char *name)
{
    struct run run = {.recording = name};
    const struct collapsed *stacks = run_stacks(run, NO_OPTIONS);
    const char *sorting = ";Enumerable#sort_by;(.*;)?Array#each;rb_ary_each;(.*;)?Fixture.spin;";
    for (const char *const *start = ARGS("^;[^;]*;__libc_start_main;.*;Object#sort_outside(;.*)?",
                                         ";Fiber#resume;.*;Object#sort_inside(;.*)?");
         *start; start++)
        cr_expect_gt(collapsed_count(stacks, test_format("%s%s", *start, sorting)), 0, "%s: %s",
                     name, collapsed_show(stacks));
    cr_expect_str_eq(json_text_at(run_firefox(run), "libs/0/arch"), "aarch64");
}

static void expect_all_to_work(struct arm_ruby arm)
{
    long kills = number_from_environment("RBSAMPLE_TEST_KILLS", guest_runs_all() ? 100 : 2);
    const char *const *options = ARGS("--cpus", "2");
    guest_run((struct guest){"6.12-arm64", arm.root, ARM_RBSAMPLE,
                             arm.cpu ? args_join(options, ARGS("--cpu", arm.cpu)) : options},
              test_format("ruby=%s; . /fixtures/guest/arm.sh\n"
                          "look_at_backtraces; make_cores; record_sorts; kill_rbsample %ld",
                          arm.ruby, kills));
    expect_backtraces();
    expect_other_commands(arm);
    expect_core_like_process(arm, "parked", "SIGTRAP");
    expect_core_like_process(arm, "crashed", "SIGSEGV");
    expect_recording("ptrace.rbsample");
    expect_recording("kernel.rbsample");
    cr_expect_eq(json_number_at(json_parse(guest_step_succeeded("kills").out), "answered"), kills);
}

/* Debian 13 signs its return addresses, and blocks in functions that make no frame. */
Test(arm, every_command_works_or_is_refused)
{
    static const struct arm_ruby rubies[] = {
        {"debian-13-arm64", "ruby", "builtin", NULL},
        {"debian-12-arm64", "ruby", "builtin", "neoverse-n1"},
        {"debian-11-arm64", "ruby", "builtin", "neoverse-n1"},
        {"dwarf-arm64", "miniruby", "dwarf", NULL},
    };
    for (size_t i = 0; i < (guest_runs_all() ? ARRAY_COUNT(rubies) : 1); i++) {
        cr_log_info("%s on %s", rubies[i].ruby, rubies[i].root);
        expect_all_to_work(rubies[i]);
    }
}
