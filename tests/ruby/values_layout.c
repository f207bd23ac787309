/* The layout's fields for values: missing, and wrong. */
#include "ruby/stage.h"

/* Released layout files have none of these fields. */
Test(values, are_read_with_a_layout_file_that_lacks_them)
{
    struct stage stage = stage_start("stripped-4.0.6", INTERPRETED);
    json_t *file = json_parse(test_keep(ruby_layout_print(&ruby_vm_info(stage.vm)->layout)));
    const char *const *names =
        ARGS("locals.table", "locals.count", "object.undefined", "hash.pairs", "ivars.pointer",
             "ivars.heap_flag", "shape.next_index", "members.embedded_length_mask");
    for (; *names; names++)
        cr_assert_eq(json_object_del(json_at(file, "fields"), *names), 0, "%s", *names);
    const char *text = test_keep(json_dumps(file, 0));
    struct ruby_layout layout;
    struct error error;
    cr_assert(ruby_layout_parse(text, strlen(text), &layout, &error), "%s", error.cause);

    struct probe *probe = probe_attach(stage.probe->child, &layout);
    expect_scenes((struct stage){probe, probe->vm, stage.truth});
    probe_free(probe);
    probe_free(stage.probe);
}

TEST_ON(STRIPPED_RUBIES, values, are_switched_off_by_a_wrong_field)
{
    static const size_t fields[] = {
        offsetof(struct ruby_layout, frame_self), offsetof(struct ruby_layout, frame_sp),
        offsetof(struct ruby_layout, locals_table), offsetof(struct ruby_layout, ivars_embedded)};
    struct stage stage = stage_start(ruby, INTERPRETED);
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        struct ruby_layout layout = ruby_vm_info(stage.vm)->layout;
        *(layout_value *)((char *)&layout + fields[i]) += 8;
        struct probe *probe = probe_attach(stage.probe->child, &layout);
        cr_assert(probe_sample(probe, probe_thread(probe, NULL), false));
        cr_expect_not(ruby_values_begin(probe->vm, &probe->copy, false), "field %zu", i);
        probe_free(probe);
    }
    probe_free(stage.probe);
}
