/* The values in parked frames, against what Ruby says of them. */
#include "fuzz/values.h"
#include "rbsample/ruby/path.h"
#include "ruby/stage.h"

/* Checks the receiver and each argument that can be read, and gives how many could. */
static size_t count_c_arguments(struct stage stage, const char *scene)
{
    const struct ruby_frame *frame = stage_enter(stage, scene) - 1;
    json_t *truth = json_at(json_at(stage.truth, scene), "c_arguments");
    ruby_value value;
    cr_assert_eq(ruby_frame_self(stage.vm, frame, &value), RUBY_FOUND);
    expect_shown(scene, fuzz_value_show(stage.vm, value), json_text_at(truth, "0"));
    size_t readable = 0;
    for (size_t index = 0; index < 4; index++) {
        const char *expected = json_string_value(json_array_get(truth, index + 1));
        enum ruby_lookup lookup = ruby_frame_argument(stage.vm, frame, index, &value);
        cr_expect_neq(lookup, expected ? RUBY_MISSING : RUBY_FOUND, "%s: %zu", scene, index);
        if (lookup == RUBY_FOUND && expected)
            expect_shown(scene, fuzz_value_show(stage.vm, value), expected);
        readable += lookup == RUBY_FOUND;
    }
    return readable;
}

static void expect_paths(struct stage stage)
{
    const struct ruby_frame *frame = stage_enter(stage, "paths");
    const char *text;
    json_t *expected;
    struct error error;
    ruby_value value;
    json_object_foreach (json_at(stage.truth, "paths/paths"), text, expected) {
        struct ruby_path *path = ruby_path_parse(text, &error);
        cr_assert_not_null(path, "%s", error.cause);
        cr_assert_eq(ruby_path_follow(stage.vm, path, frame, &value), RUBY_FOUND, "%s", text);
        expect_shown(text, fuzz_value_show(stage.vm, value), json_string_value(expected));
        ruby_path_free(path);
    }
    const char *const *absent =
        ARGS("nothing", "argument(0)", "self.@nothing", "self.x", "self[0]", "job[:class]",
             "job['clas']", "job['classes']", "job['args'][2]", "job['args'][-3]", "job.@class",
             "job['args'][0].@x", "self.@env['options']", "self.@env[:options][:retry?][1].z");
    for (; *absent; absent++) {
        struct ruby_path *path = ruby_path_parse(*absent, &error);
        cr_expect_eq(ruby_path_follow(stage.vm, path, frame, &value), RUBY_MISSING, "%s", *absent);
        ruby_path_free(path);
    }
}

static void expect_ancestors(struct stage stage)
{
    ruby_value order;
    cr_assert_eq(ruby_frame_self(stage.vm, stage_enter(stage, "paths"), &order), RUBY_FOUND);
    cr_assert_eq(ruby_value_ivar(stage.vm, order, "@order", &order), RUBY_FOUND);
    json_each (ancestor, json_at(stage.truth, "paths/ancestors")) {
        const char *name = json_string_value(ancestor);
        cr_expect_eq(ruby_value_is_a(stage.vm, order, name), RUBY_FOUND, "%s", name);
    }
    for (const char *const *name = ARGS("Order", "Gallery::Varied", "Class", ""); *name; name++)
        cr_expect_eq(ruby_value_is_a(stage.vm, order, *name), RUBY_MISSING, "%s", *name);
}

/* The second time is after a collection, which drops what was cached. */
TEST_ON(ALL_RUBIES, values, are_what_ruby_says)
{
    struct stage stage = stage_start(ruby, INTERPRETED);
    for (int time = 0; time < 2; time++) {
        expect_scenes(stage);
        expect_paths(stage);
        expect_ancestors(stage);
        cr_expect_eq(count_c_arguments(stage, "c_arguments"), 1);
        cr_expect_eq(count_c_arguments(stage, "c_keywords"), 1);
        cr_expect_eq(count_c_arguments(stage, "c_splat"), 1);
        count_c_arguments(stage, "c_long_splat");
        child_send(stage.probe->child, "");
        child_wait_line(stage.probe->child, "collected");
    }
    probe_free(stage.probe);
}

static void expect_truth_under(const char *ruby, const char *const *jit)
{
    struct stage stage = stage_start(ruby, jit);
    expect_scenes(stage);
    for (const char *const *scene = ARGS("c_arguments", "c_keywords", "c_splat", "c_long_splat");
         *scene; scene++)
        count_c_arguments(stage, *scene);
    probe_free(stage.probe);
}

TEST_ON(MODERN_RUBIES, values, are_what_ruby_says_under_yjit)
{
    expect_truth_under(ruby, ARGS("--yjit", "--yjit-call-threshold=2"));
}

Test(values, are_what_ruby_says_under_zjit)
{
    expect_truth_under("stripped-4.0.6", ARGS("--zjit", "--zjit-call-threshold=5"));
}

Test(values, are_cut_at_the_limit)
{
    struct stage stage = stage_start("stripped-3.4.8", INTERPRETED);
    struct ruby_text text = {0};
    ruby_value_list elements = {0};
    ruby_pair_list pairs = {0};
    ruby_value value;
    uint64_t size;
    cr_assert_eq(ruby_frame_local(stage.vm, stage_enter(stage, "strings"), "held", &value),
                 RUBY_FOUND);
    cr_assert_eq(ruby_value_elements(stage.vm, value, 9, &elements, &size), RUBY_FOUND);
    cr_expect(elements.count == 9 && size == 14);
    cr_assert_eq(ruby_value_text(stage.vm, *vec_last(&elements), 5, &text), RUBY_FOUND);
    cr_expect_str_eq(text.bytes.items, "1 2 3");
    cr_expect_eq(text.full_length, 700);

    cr_assert_eq(ruby_frame_local(stage.vm, stage_enter(stage, "hashes"), "held", &value),
                 RUBY_FOUND);
    cr_assert_eq(ruby_value_element(stage.vm, value, 4, &value), RUBY_FOUND);
    cr_assert_eq(ruby_value_pairs(stage.vm, value, 80, &pairs, &size), RUBY_FOUND);
    cr_expect(pairs.count == 80 && size == 153);
    vec_free(&text.bytes);
    vec_free(&elements);
    vec_free(&pairs);
    probe_free(stage.probe);
}
