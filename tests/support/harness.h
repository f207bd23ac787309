/* Running rbsample as its users do, and reading what it says. */
#pragma once

#include "support/support.h"

#define NO_OPTIONS ((const char *const[]){NULL})

/* The stacks of the two threads of fixtures/spin.rb. */
#define SPIN_STACK "^;<main>;Object#busy;Fixture.spin;Fixture.spin_until;"
#define NAP_STACK ";block in <main>;Object#nap;Kernel#sleep;"

/* A finished `rbsample record`. */
struct run {
    const char *recording;
    struct outcome outcome;
};

/* Makes the runs of this test use "kernel" or "ptrace". */
void use_capture(const char *name);
/* The --capture that they are given, before their own options. */
const char *capture_option(void);

/* Launches a command under `record`, which must succeed. */
struct run run_command(const char *const *options, const char *const *command);
/* The same for a Ruby and its arguments. */
struct run run_ruby(const char *ruby, const char *const *options, const char *const *args);
/* Attaches for `duration`. `launcher` is the words that run rbsample. */
struct run run_attached(const char *const *launcher, const char *pid, const char *duration);
/* Starts `record --pid` and waits until it is sampling. */
struct child *run_start(const char *pid, const char *const *options);
/* Interrupts that. */
struct run run_stop(struct child *recorder);

/* Starts `record -- COMMAND`, and does not wait. */
struct child *run_launch(const char *const *options, const char *const *command);
/* Waits until a report of the growing recording has over `least` samples that match. */
void run_wait_for(struct child *recorder, const char *const *filters, const char *pattern,
                  double least);
/* Waits for a launched command, whose standard input is closed. */
struct run run_finish(struct child *recorder);

/* What the fixture printed after "truth". */
json_t *run_truth(struct run run);
/* The standard output of `report`. */
const char *run_report(struct run run, const char *format, const char *const *options);
const struct collapsed *run_stacks(struct run run, const char *const *options);
json_t *run_table(struct run run, const char *measure, const char *key, const char *const *filters);
/* Written from the recording, and checked. */
json_t *run_firefox(struct run run);

/* What the JSON report has under "recording". */
json_t *run_recording_facts(struct run run);

/* The self or the total costs of the rows whose names match the glob, summed. */
double table_self(json_t *table, const char *glob);
double table_total(json_t *table, const char *glob);

/* The first process of `snapshot --json`. */
json_t *snapshot_take(const char *pid, const char *const *options);
json_t *snapshot_thread(json_t *process, const char *name);

/* The words that run `args` as a user without privileges, who can write in the test's folder. */
const char *const *as_ordinary_user(const char *const *args);
/* Copies a file into the test's folder, where that user can reach it. */
const char *copy_within_reach(const char *path);
void require_root(void);
/* The libruby that this Ruby loads. */
const char *libruby_of(const char *ruby);

/* Waits until that recording of fixtures/spin.rb has over `least` ms of CPU time in its work. */
void spin_wait_for(struct child *recorder, const char *name, double least);
/* Records that fixture until it has been seen at work. `record` is the words up to `--pid`. */
struct run spin_attached(const char *const *record, const char *pid);
/* The same for a command that runs it with `--cued`. */
struct run spin_launched(const char *const *options, const char *const *command);
/* The run is of fixtures/spin.rb, and has each thread's stack on that thread and on no other. */
void expect_spin_profile(struct run run);
/* What rbsample said, less its warning of a lowered rate, which a busy machine can always cause. */
const char *without_load_warnings(const char *err);
/* A failure with this status, and a message that has `cause` in it, in any case. */
void expect_refusal(struct outcome outcome, int status, const char *cause);

#define expect_percent_over(profile, pattern, least) \
    expect_percent_within(profile, pattern, least, 100, __FILE__, __LINE__)
#define expect_percent_under(profile, pattern, most) \
    expect_percent_within(profile, pattern, 0, most, __FILE__, __LINE__)
#define expect_all(profile, pattern) expect_percent_over(profile, pattern, 100)
#define expect_none(profile, pattern) expect_percent_under(profile, pattern, 0)

void expect_percent_within(const struct collapsed *profile, const char *pattern, double least,
                           double most, const char *file, int line);
