/* Starting the scenes, and comparing them with Ruby's account. */
#include "ruby/stage.h"
#include "fuzz/values.h"

struct stage stage_start(const char *ruby, const char *const *options)
{
    struct child *child =
        child_start(test_ruby_command(ruby, args_join(options, ARGS(FIXTURE("values.rb")))));
    json_t *truth = json_parse(child_wait_line(child, "truth"));
    child_wait_blocked(child);
    struct probe *probe = probe_attach(child, NULL);
    return (struct stage){probe, probe->vm, truth};
}

const struct ruby_frame *stage_enter(struct stage stage, const char *scene)
{
    cr_assert(probe_sample(stage.probe, probe_thread(stage.probe, scene), false));
    cr_assert(ruby_values_begin(stage.vm, &stage.probe->copy, false));
    const struct ruby_frame *park = probe_frame(stage.probe, "Object#park");
    cr_assert_not_null(park, "%s is not parked", scene);
    return park - 1;
}

void expect_shown(const char *what, char *got_or_null, const char *expected)
{
    const char *got = got_or_null ? test_keep(got_or_null) : "(failed)";
    size_t same = 0;
    while (got[same] && got[same] == expected[same])
        same++;
    size_t from = same > 60 ? same - 60 : 0;
    cr_expect(got[same] == expected[same], "%s: read\n%.200s\nwhere Ruby has\n%.200s", what,
              got + from, expected + from);
}

void expect_scenes(struct stage stage)
{
    const char *scene;
    json_t *truth;
    cr_assert_gt(json_object_size(stage.truth), 20);
    json_object_foreach (stage.truth, scene, truth) {
        const struct ruby_frame *frame = stage_enter(stage, scene);
        ruby_value self;
        cr_assert_eq(ruby_frame_self(stage.vm, frame, &self), RUBY_FOUND);
        expect_shown(scene, fuzz_value_show(stage.vm, self), json_text_at(truth, "self"));
        expect_shown(scene, fuzz_locals_show(stage.vm, frame), json_text_at(truth, "locals"));
        cr_expect(ruby_values_end(stage.vm));
    }
}
