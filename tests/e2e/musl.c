/* Rubies on musl: with libruby shared, linked in, or linked with libc too, and stripped or not. */
#include "support/backtrace.h"
#include "support/observe.h"

#include <signal.h>
#include <unistd.h>

/* clang-format off */
#define MUSL_STRIPPED(X, ...)                                                      \
    X(__VA_ARGS__, shared_stripped_3_1, "musl-3.1/shared-stripped")                \
    X(__VA_ARGS__, static_stripped_3_3, "musl-3.3/static-stripped")

#define MUSL_WITH_EXTENSIONS(X, ...)                                               \
    MUSL_STRIPPED(X, __VA_ARGS__)                                                  \
    FULL_RUN_ONLY(X(__VA_ARGS__, static_3_1, "musl-3.1/static")                    \
                  X(__VA_ARGS__, shared_3_3, "musl-3.3/shared"))

#define MUSL_RUBIES(X, ...)                                                        \
    MUSL_WITH_EXTENSIONS(X, __VA_ARGS__)                                           \
    X(__VA_ARGS__, standalone_stripped_3_1, "musl-3.1/standalone-stripped")        \
    FULL_RUN_ONLY(X(__VA_ARGS__, shared_3_1, "musl-3.1/shared")                    \
        X(__VA_ARGS__, static_stripped_3_1, "musl-3.1/static-stripped")            \
        X(__VA_ARGS__, standalone_3_1, "musl-3.1/standalone")                      \
        X(__VA_ARGS__, static_3_3, "musl-3.3/static")                              \
        X(__VA_ARGS__, shared_stripped_3_3, "musl-3.3/shared-stripped")            \
        X(__VA_ARGS__, standalone_3_3, "musl-3.3/standalone")                      \
        X(__VA_ARGS__, standalone_stripped_3_3, "musl-3.3/standalone-stripped"))
/* clang-format on */

TEST_ON(MUSL_RUBIES, musl, frames_match_ruby_and_reach_their_root)
{
    struct awkward awkward = awkward_start(ruby);
    json_t *process;
    /* A thread that is still waiting for a CPU shows no native frames. */
    WAIT_UNTIL(snapshot_is_unwound(
        process = snapshot_take(awkward.child->pid_text, ARGS("--native", "all"))));
    snapshot_drop_native_frames(process);
    const char *difference = awkward_difference(awkward.truth, process);
    cr_expect_null(difference, "%s", difference);

    struct outcome layout = command_run(ARGS(RBSAMPLE, "layout", "--pid", awkward.child->pid_text));
    cr_expect_str_eq(json_text_at(json_parse(layout.out), "libc"), "musl");
    cr_expect_str_eq(json_text_at(json_parse(layout.out), "source"),
                     strstr(ruby, "stripped") ? "builtin" : "dwarf");
    expect_lacks(command_output(ARGS(RBSAMPLE, "doctor", "--pid", awkward.child->pid_text)),
                 "does not fit");
}

/* These builds have no JIT, which moves only the last fields of an iseq and of the VM. */
Test(musl, built_in_layouts_have_the_offsets_of_dwarf)
{
    for (const char *const *series = ARGS("musl-3.1", "musl-3.3"); *series; series++) {
        json_t *fields[2];
        for (int is_stripped = 0; is_stripped <= 1; is_stripped++) {
            const char *ruby = test_format("%s/static%s", *series, is_stripped ? "-stripped" : "");
            fields[is_stripped] = json_at(
                json_parse(command_output(ARGS(RBSAMPLE, "layout", test_ruby(ruby)))), "fields");
        }
        const char *name;
        json_t *value;
        json_object_foreach (fields[1], name, value) {
            cr_expect(json_equal(value, json_object_get(fields[0], name)) ||
                          strcmp(name, "code.overload") == 0,
                      "%s: %s is %s", *series, name, json_show(value));
        }
    }
}

/* Ruby 3.1 keeps the parent's tid in the child, so only libc knows the real one. */
TEST_ON(MUSL_WITH_EXTENSIONS, musl, a_forked_child_is_sampled_through_libc)
{
    struct child *parent = child_start(test_ruby_command(ruby, ARGS(FIXTURE("forked.rb"))));
    const char *pid = child_wait_line(parent, "ready");
    cr_expect_str_eq(json_show(json_at(snapshot_take(pid, NO_OPTIONS), "threads/0/tid")), pid);

    for (const char *const *capture = ARGS("ptrace", "kernel"); *capture; capture++) {
        use_capture(*capture);
        struct child *recorder = run_start(pid, NO_OPTIONS);
        const char *const *all = ARGS("--native", "all");
        run_wait_for(
            recorder, all,
            "^;(_start|ruby\\+)[^;]*;.*;<main>;.*;fixture_inner;.*;String#\\*;(.*;)?memcpy", 10);
        run_wait_for(recorder, all,
                     "^;[^ ;]+;.*;Object#wait_in_libc;.*;pthread_cond_timedwait;libc.so", 0);
        expect_contains(run_stop(recorder).outcome.err,
                        **capture == 'k' ? "copied in the kernel" : "under ptrace");
    }
}

TEST_ON(MUSL_STRIPPED, musl, a_target_survives_kills)
{
    struct child *target =
        test_ruby_start(ruby, ARGS(FIXTURE("signals.rb"), test_format("%d", COUNTED_SIGNAL)));
    long kills = number_from_environment("RBSAMPLE_TEST_KILLS", 6);
    long sent = 0;
    for (long round = 0; round < kills; round++) {
        unlink(test_path("run.rbsample"));
        bool stops = round % 3 != 2;
        struct child *recorder =
            child_start(ARGS(RBSAMPLE, "record", stops ? "--capture=ptrace" : "--capture=auto",
                             "-r", "10000", "-o", "run.rbsample", "--pid", target->pid_text));
        WAIT_UNTIL(test_file_exists("run.rbsample"));
        sent += stops ? recorder_freeze_in_stop(recorder, target) : counter_signal(target->pid);
        kill(recorder->pid, SIGKILL);
        sent += counter_signal(target->pid);
        cr_assert_eq(child_finish(recorder).status, 128 + SIGKILL);
        cr_assert_not(process_is_traced(target->pid));
        counter_expect(target, sent);
    }
    child_succeed(target);
}

Test(musl, a_layout_for_glibc_is_refused)
{
    struct awkward awkward = awkward_start("musl-3.3/shared-stripped");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", "--pid", awkward.child->pid_text,
                                    "--layout", (SOURCE_DIR "/layouts/x86_64-gnu/3.3.8.json"))),
                   1, "is for glibc and does not fit a Ruby for musl");
}

Test(musl, doctor_says_what_is_missing)
{
    struct awkward awkward = awkward_start("musl-3.3/shared");
    const char *said = command_output(ARGS(RBSAMPLE, "doctor", "--pid", awkward.child->pid_text));
    expect_contains(said, "names for musl's private functions");
    expect_contains(said, "musl's malloc");
    expect_lacks(said, "nothing");
}
