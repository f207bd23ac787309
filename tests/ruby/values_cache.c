/* What the reader of values remembers, and that it forgets it in time. */
#include "fuzz/values.h"
#include "rbsample/ruby/path.h"
#include "ruby/stage.h"

static struct ruby_call call_of_self(struct stage stage, const char *scene)
{
    const struct ruby_frame *frame = stage_enter(stage, scene);
    ruby_value self;
    size_t calls = stage.probe->calls;
    cr_assert_eq(ruby_frame_self(stage.vm, frame, &self), RUBY_FOUND);
    struct ruby_call call = ruby_frame_call(stage.vm, frame, self);
    cr_expect(ruby_values_end(stage.vm));
    cr_expect_eq(stage.probe->calls, calls, "knowing a call took a read");
    return call;
}

TEST_ON(STRIPPED_RUBIES, values, are_known_to_be_overtaken_by_gc)
{
    struct stage stage = stage_start(ruby, INTERPRETED);
    struct ruby_call first = call_of_self(stage, "paths");
    struct ruby_call again = call_of_self(stage, "paths");
    struct ruby_call other = call_of_self(stage, "escaped");
    cr_expect_eq(ruby_call_compare(&first, &again), CALL_SAME);
    cr_expect_eq(ruby_call_compare(&first, &other), CALL_DIFFERENT);
    cr_expect_eq(ruby_call_compare(&(struct ruby_call){0}, &first), CALL_DIFFERENT);

    stage_enter(stage, "paths");
    child_send(stage.probe->child, "");
    child_wait_line(stage.probe->child, "collected");
    cr_expect_str_eq(ruby_value_class_name(stage.vm, first.object), "Scenes");
    cr_expect_not(ruby_values_end(stage.vm));

    again = call_of_self(stage, "paths");
    cr_expect_eq(ruby_call_compare(&first, &again), CALL_SAME_ADDRESS);
    again.object = other.object;
    cr_expect_eq(ruby_call_compare(&first, &again), CALL_MAYBE_MOVED);
    probe_free(stage.probe);
}

Test(values, spend_no_read_on_a_hash_once_gc_is_known_to_have_come_first)
{
    struct stage stage = stage_start("system", INTERPRETED);
    ruby_value value;
    ruby_value env;
    cr_assert_eq(ruby_frame_self(stage.vm, stage_enter(stage, "paths"), &value), RUBY_FOUND);
    cr_assert_eq(ruby_value_ivar(stage.vm, value, "@env", &env), RUBY_FOUND);
    child_send(stage.probe->child, "");
    child_wait_line(stage.probe->child, "collected");
    /* The last read took the collector's state along, and this one must put that out of date. */
    cr_expect_str_eq(ruby_value_class_name(stage.vm, env), "Hash");
    cr_assert_not(ruby_values_end(stage.vm));

    cr_assert(ruby_values_begin(stage.vm, &stage.probe->copy, false));
    size_t calls = stage.probe->calls;
    cr_expect_eq(ruby_value_fetch(stage.vm, env, RUBY_STRING, "PATH_INFO", &value),
                 RUBY_UNREADABLE);
    cr_expect_eq(stage.probe->calls, calls);
    cr_expect_not(ruby_values_end(stage.vm));
    probe_free(stage.probe);
}

/* It needs the object and its variables, the Hash and its pairs, the key, the text, and GC. */
TEST_ON(STRIPPED_RUBIES, values, take_few_reads_the_second_time)
{
    struct stage stage = stage_start(ruby, INTERPRETED);
    struct error error;
    struct ruby_path *path = ruby_path_parse("self.@env['PATH_INFO']", &error);
    struct ruby_text text = {0};
    size_t calls = 0;
    for (int time = 0; time < 2; time++) {
        const struct ruby_frame *frame = stage_enter(stage, "paths");
        ruby_value value;
        calls = stage.probe->calls;
        cr_assert_eq(ruby_path_follow(stage.vm, path, frame, &value), RUBY_FOUND);
        cr_assert_eq(ruby_value_text(stage.vm, value, 100, &text), RUBY_FOUND);
        cr_assert(ruby_values_end(stage.vm));
        cr_expect_str_eq(text.bytes.items, "/orders/7");
    }
    cr_expect_leq(stage.probe->calls - calls, 7, "it took %zu", stage.probe->calls - calls);
    vec_free(&text.bytes);
    ruby_path_free(path);
    probe_free(stage.probe);
}

static void expect_after(struct probe *probe, const char *command)
{
    child_send(probe->child, command);
    const char *truth = json_text_at(json_parse(child_wait_line(probe->child, "truth")), "0");
    remote_addr thread = probe_thread(probe, NULL);
    WAIT_UNTIL(probe_sample(probe, thread, true) && probe_frame(probe, "Fixture.await"));
    cr_assert(ruby_values_begin(probe->vm, &probe->copy, false));
    const struct ruby_frame *frame = probe_frame(probe, "Fixture.await") - 1;
    expect_shown(command, fuzz_locals_show(probe->vm, frame), truth);
    cr_expect(ruby_values_end(probe->vm));
}

TEST_ON(STRIPPED_RUBIES, values, follow_classes_and_code_that_are_replaced)
{
    struct probe *probe =
        probe_attach(test_ruby_start(ruby, ARGS(FIXTURE("values/replaced.rb"))), NULL);
    for (int round = 0; round < 4; round++) {
        expect_after(probe, "replace");
        expect_after(probe, "grow");
    }
    probe_free(probe);
}
