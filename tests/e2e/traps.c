/* Allocations under kernel capture, which stop nothing. memory.c has their accuracy. */
#include "support/observe.h"

#include <signal.h>

#define ALLOCATE "def make = [[], []]; Fixture.say(:ready); loop { make }"

static struct child *start_allocating(const char *script)
{
    use_capture("kernel");
    return test_ruby_start("system", ARGS("-r", FIXTURE("support.rb"), "-e", script));
}

static void wait_for_objects(struct child *recorder)
{
    run_wait_for(recorder, ARGS("--measure", "allocations"), ";Object#make;", 0);
}

/* A cgroup may deny real-time priority even to root. The guests' root always has it. */
static struct run finish_with_no_stops_if_allowed(struct child *recorder,
                                                  const struct child *target)
{
    bool is_allowed = command_run(ARGS("chrt", "--fifo", "1", "true")).status == 0;
    cr_expect_neq(process_is_traced(target->pid), is_allowed);
    struct run run = run_stop(recorder);
    const char *said = run.outcome.err;
    cr_expect_eq(json_number_at(run_recording_facts(run), "stops") == 0, is_allowed, "%s", said);
    cr_expect_eq(strstr(said, "will stop its threads") == NULL, is_allowed, "%s", said);
    return run;
}

/* From Ruby 3.3, each Thread is a new thread to the kernel too. */
static struct child *start_with_fresh_threads(const char *script)
{
    use_capture("kernel");
    return test_ruby_start("stripped-3.4.8", ARGS("-r", FIXTURE("support.rb"), "-e", script));
}

Test(traps, reach_brief_threads_even_after_rbsample_was_suspended)
{
    struct child *target =
        start_with_fresh_threads("def make = []; def later = []; Fixture.say(:ready)\n"
                                 "1000.times { make } until Fixture.cued?\n"
                                 "loop { Thread.new { 5000.times { later } }.join; sleep 0.002 }");
    struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
    wait_for_objects(recorder);
    kill(recorder->pid, SIGTSTP);
    WAIT_UNTIL(process_state(recorder->pid) == 'T');
    kill(recorder->pid, SIGCONT);
    child_send(target, "go");
    run_wait_for(recorder, ARGS("--measure", "allocations"), ";Object#later;", 0);
    finish_with_no_stops_if_allowed(recorder, target);
}

Test(traps, leave_the_target_running_when_rbsample_is_frozen_or_killed)
{
    use_capture("kernel");
    struct child *target = counter_start();
    long sent = 0;
    for (long round = number_from_environment("RBSAMPLE_TEST_KILLS", 2); round > 0; round--) {
        struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
        run_wait_for(recorder, ARGS("--measure", "allocations"), ";", 0);
        if (round % 2 && !process_is_traced(target->pid)) {
            kill(recorder->pid, SIGSTOP);
            WAIT_UNTIL(process_state(recorder->pid) == 'T');
        }
        counter_expect(target, sent += counter_signal(target->pid));
        kill(recorder->pid, SIGKILL);
        child_finish(recorder);
        counter_expect(target, sent += counter_signal(target->pid));
    }
    child_succeed(target);
}

Test(traps, are_taken_away_from_a_storm_of_threads_with_a_warning)
{
    struct child *target = start_with_fresh_threads(
        "Fixture.say(:ready); loop { Thread.new { Array.new(50) { [] } }.join }");
    struct child *recorder =
        run_start(target->pid_text, ARGS("--allocations", "--allocation-cost=1%"));
    WAIT_UNTIL(strstr(test_file_read(recorder->err_path), "threads or processes start too often"));
    cr_expect(recording_is_complete(run_stop(recorder)));
}

Test(traps, give_way_to_stops_without_real_time_priority)
{
    struct child *target = start_allocating(ALLOCATE);
    struct child *recorder = child_start(
        ARGS("prlimit", "--rtprio=0", "setpriv", "--bounding-set=-sys_nice", "--inh-caps=-all",
             RBSAMPLE, "record", "--allocations", "-o", "run.rbsample", "--pid", target->pid_text));
    wait_for_objects(recorder);
    struct run run = run_stop(recorder);
    expect_contains(run.outcome.err, "will stop its threads");
    expect_contains(run.outcome.err, "CAP_SYS_NICE");
    cr_expect_gt(json_number_at(run_recording_facts(run), "stops"), 0);
}

Test(traps, give_way_to_stops_for_a_label_that_may_change)
{
    const char *rules = test_file_write(
        "rules.json", "{\"rules\": [{\"method\": \"Object#make\", \"label\": \"{self.@topic}\"}]}");
    struct child *target = start_allocating(ALLOCATE);
    struct child *recorder =
        run_start(target->pid_text, ARGS("--allocations", "--label-rules", rules));
    wait_for_objects(recorder);
    expect_contains(run_stop(recorder).outcome.err, "Give the rule `once`");
}

/* It sleeps now and then, which lets an aimer run when it is too late. */
Test(traps, give_way_to_stops_when_the_target_turns_real_time)
{
    struct child *target = start_allocating(
        "def make = []; Fixture.say(:ready); loop { 50_000.times { make }; sleep 0.002 }");
    struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
    wait_for_objects(recorder);
    command_run(ARGS("chrt", "--fifo", "--pid", "2", target->pid_text));
    WAIT_UNTIL(strstr(test_file_read(recorder->err_path), "no thread of ours can preempt them"));
    run_stop(recorder);
}

/* The child's memory takes a while to go, so a tick finds it gone before it can be reaped. */
Test(traps, in_one_process_do_not_hold_up_the_end_of_another_that_is_traced)
{
    struct child *target = start_allocating(
        "def make = []; def work = (50_000.times { make }; sleep 0.002)\n"
        "pid = fork { $big = 'x' * 500_000_000; work until Fixture.cued?; exit! }\n"
        "Fixture.say(:ready); Fixture.say(:child, pid); Process.wait(pid)\n"
        "Fixture.say(:reaped); sleep");
    const char *forked = test_format("%ld", strtol(child_wait_line(target, "child"), NULL, 10));
    struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
    wait_for_objects(recorder);
    command_run(ARGS("chrt", "--fifo", "--pid", "2", forked));
    WAIT_UNTIL(process_is_traced((pid_t)strtol(forked, NULL, 10)));
    command_run(ARGS("chrt", "--other", "--pid", "0", forked));
    child_send(target, "go");
    child_wait_line(target, "reaped");
    cr_expect(recording_is_complete(run_stop(recorder)));
}

/* Ruby 3.1 has one pool, whose word would do for one Ractor. */
Test(traps, follow_a_ractor_that_starts_later)
{
    struct child *target = start_allocating(
        "def later = []; Thread.new { $stdin.gets; Ractor.new { loop { later } } }; " ALLOCATE);
    struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
    wait_for_objects(recorder);
    child_send(target, "go");
    run_wait_for(recorder, ARGS("--measure", "allocations"), ";Object#later;", 0);
    finish_with_no_stops_if_allowed(recorder, target);
}

/* It ends before it takes a second page, and so before the search for the instruction can. */
Test(traps, go_on_after_a_ractor_that_makes_little)
{
    struct child *target = start_allocating(
        "def make = []; def later = []; def slowly = (100.times { yield }; sleep 0.001)\n"
        "Fixture.say(:ready); slowly { make } until Fixture.cued?\n"
        "Ractor.new { 3.times { sleep 0.01; [] } }.take; sleep 0.1; loop { slowly { later } }");
    struct child *recorder = run_start(target->pid_text, ARGS("--allocations"));
    wait_for_objects(recorder);
    child_send(target, "go");
    run_wait_for(recorder, ARGS("--measure", "allocations"), ";Object#later;", 5000);
    run_stop(recorder);
}

/* Each class is freed by the next collection, and another soon has its slot. */
Test(traps, never_name_the_class_that_has_taken_anothers_slot)
{
    struct child *target = start_allocating(
        "def fresh(name) = (Object.const_set(name, Class.new); Object.send(:remove_const, name))\n"
        "def make(name) = (kind = fresh(name); rand(5).times { kind.allocate })\n"
        "def turn(name) = (rand(300).times { make(name) }; Thread.pass)\n"
        "%w[Made Other].each { |name| Fixture.thread(name) { loop { turn(name) } } }\n"
        "Fixture.say(:ready); sleep");
    struct child *recorder =
        run_start(target->pid_text, ARGS("--allocations", "--allocation-cost=50%", "--rate=10"));
    run_wait_for(recorder, ARGS("--measure", "allocations", "--thread", "Made"), ";", 1e6);
    json_t *classes = run_table(finish_with_no_stops_if_allowed(recorder, target), "allocations",
                                "class", ARGS("--thread", "Made"));
    cr_expect_gt(table_self(classes, "Made"), 0);
    cr_expect_eq(table_self(classes, "Other"), 0);
}
