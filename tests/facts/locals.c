/* `snapshot --locals`. */
#include "support/harness.h"

#define PARKED FIXTURE("incidents/parked.rb")

TEST_ON(STRIPPED_RUBIES, locals, read_as_inspect_prints_them_within_bounds_and_without_secrets)
{
    setenv("LC_ALL", "C.UTF-8", 1);
    struct child *target = child_start(test_ruby_command(ruby, ARGS(PARKED)));
    json_t *expected = json_parse(child_wait_line(target, "expected"));
    child_wait_line(target, "ready");
    child_wait_blocked(target);
    json_t *process = snapshot_take(target->pid_text, ARGS("--locals"));
    json_t *frames = json_at(snapshot_thread(process, "teller"), "frames");
    json_t *frame = json_pick(frames, "label", "Bank#transfer");
    json_t *locals = json_at(frame, "locals");
    const char *name;
    json_t *text;
    cr_expect_eq(json_object_size(expected), 6);
    json_object_foreach (expected, name, text)
        cr_expect_str_eq(json_text_at(locals, name), json_string_value(text));
    cr_expect_str_eq(json_text_at(frame, "self"), "#<Bank>");
    cr_expect_str_eq(json_text_at(json_pick(frames, "label", "block in <main>"), "self"), "main");

    cr_expect_lt(strlen(json_text_at(locals, "long")), 300);
    expect_contains(json_text_at(locals, "long"), "xxx…\" (100000 bytes)");
    expect_contains(json_text_at(locals, "many"), "9, 10, … 4990 more]");

    cr_expect_str_eq(json_text_at(locals, "password"), "[FILTERED]");
    cr_expect_str_eq(json_text_at(locals, "url"),
                     "\"postgres://shop:[FILTERED]@db/shop?token=[FILTERED]&mode=fast\"");
    cr_expect_str_eq(json_text_at(locals, "command"),
                     "[\"mysql\", \"--password\", [FILTERED], \"shop\"]");
    cr_expect_str_eq(json_text_at(locals, "header"), "\"Bearer [FILTERED]\"");
    expect_contains(json_text_at(locals, "options"), "retries");
    expect_lacks(test_keep(json_dumps(process, 0)), "hunter2");

    json_t *generator = json_pick(json_at(process, "fibers/1/frames"), "label", "Object#generate");
    cr_expect_str_eq(json_text_at(generator, "locals/step"), "2");
}

Test(locals, hide_secrets_that_are_handed_on_or_inside_a_text)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("incidents/secrets.rb")));
    child_wait_blocked(target);
    json_t *frames = json_at(snapshot_take(target->pid_text, ARGS("--locals")), "threads/0/frames");
    expect_lacks(test_keep(json_dumps(frames, 0)), "hunter2");
    json_t *inner = json_at(json_pick(frames, "label", "Object#transmit"), "locals");
    cr_expect_str_eq(json_text_at(inner, "number"), "[FILTERED]");
    cr_expect_str_eq(json_text_at(inner, "count"), "300");
    json_t *outer = json_at(json_pick(frames, "label", "Object#log_in"), "locals");
    expect_contains(json_text_at(outer, "command"), "mysql --password [FILTERED] --verbose shop");
    expect_contains(json_text_at(outer, "switches"), "run --token --verbose");
    expect_contains(json_text_at(outer, "variable"), "=[FILTERED] MODE=fast");
    expect_contains(json_text_at(outer, "body"), "https://shop.example");
}

Test(locals, are_shown_only_when_asked_for)
{
    struct child *target = test_ruby_start("system", ARGS(PARKED));
    child_wait_blocked(target);
    const char *const *command = ARGS(RBSAMPLE, "snapshot", "--pid", target->pid_text);
    expect_contains(command_output(args_join(command, ARGS("--locals"))),
                    "\n        self = #<Bank>\n        amount = 12\n        note = \"rent\"\n");
    expect_lacks(command_output(args_join(command, ARGS("--all"))), "\"rent\"");
    const char *json = command_output(args_join(command, ARGS("--json")));
    expect_lacks(json, "\"self\"");
    expect_lacks(json, "\"locals\"");
}

Test(locals, of_a_running_thread_are_read_too)
{
    const char *program =
        "def grind(order); Fixture.say(:ready); loop { Fixture.count_to(99) }; end;"
        "grind([7, 'big'])";
    struct child *target =
        test_ruby_start("system", ARGS("-r", FIXTURE("support.rb"), "-e", program));
    json_t *frames = json_at(snapshot_take(target->pid_text, ARGS("--locals")), "threads/0/frames");
    cr_expect_str_eq(json_text_at(json_pick(frames, "label", "Object#grind"), "locals/order"),
                     "[7, \"big\"]");
}
