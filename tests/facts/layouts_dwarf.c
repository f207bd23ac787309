/* Layouts from DWARF: the suite's own, and copies of it in which some names are changed. */
#include "support/backtrace.h"

#define ADD_LAYOUT (SOURCE_DIR "/scripts/add-layout")

/* Copies the library. `renames` is pairs of an old name and a new one, which is no longer. */
static const char *libruby_with(const char *const *renames)
{
    const char *script =
        "edits = ARGV.each_slice(2).to_h { |a, b| [a + 0.chr, b.ljust(a.size + 1, 0.chr)] }\n"
        "File.binwrite('libruby.so', File.binread('libruby.so').gsub(Regexp.union(edits.keys), "
        "edits))";
    command_output(
        ARGS("objcopy", "--decompress-debug-sections", libruby_of("dwarf-shared"), "libruby.so"));
    command_output(test_ruby_command("system", args_join(ARGS("-e", script), renames)));
    return test_path("libruby.so");
}

static json_t *fields_of(const char *library)
{
    json_t *layout = json_parse(command_output(ARGS(RBSAMPLE, "layout", library)));
    cr_assert_str_eq(json_text_at(layout, "source"), "dwarf");
    return json_at(layout, "fields");
}

static void expect_field(json_t *fields, const char *name, json_int_t value)
{
    json_t *field = json_object_get(fields, name);
    cr_assert_not_null(field, "the layout has no %s", name);
    cr_expect_eq(json_integer_value(field), value, "%s is %s", name, json_show(field));
}

Test(dwarf, makes_the_built_in_layout_of_its_release)
{
    setenv("RBSAMPLE", RBSAMPLE, 1);
    command_output(ARGS(ADD_LAYOUT, libruby_of("dwarf-shared"), "."));
    struct outcome diff = command_run(
        ARGS("diff", (SOURCE_DIR "/layouts/" HOST_CPU "-gnu/3.1.2.json"), "3.1.2.json"));
    cr_expect_eq(diff.status, 0, "run scripts/add-layout on dwarf-shared's libruby:\n%s", diff.out);
}

Test(dwarf, is_needed_to_make_a_built_in_layout)
{
    setenv("RBSAMPLE", RBSAMPLE, 1);
    expect_refusal(command_run(ARGS(ADD_LAYOUT, libruby_of("stripped-3.1.2"), ".")), 1, "DWARF");
    cr_expect_not(test_file_exists("3.1.2.json"));
}

Test(dwarf, gives_the_enumerators)
{
    json_t *fields = fields_of(
        libruby_with(ARGS("ISEQ_TYPE_BLOCK", "ISEQ_TYPE_CLASS", "ISEQ_TYPE_CLASS",
                          "ISEQ_TYPE_BLOCK", "VM_FRAME_MAGIC_CFUNC", "VM_FRAME_MAGIC_IFUNC",
                          "VM_FRAME_MAGIC_IFUNC", "VM_FRAME_MAGIC_CFUNC", "imemo_ment",
                          "imemo_iseq", "imemo_iseq", "imemo_ment", "imemo_svar", "unknown")));
    expect_field(fields, "iseq_type.block", 3);
    expect_field(fields, "frame_magic.cfunc", 0x66660001);
    expect_field(fields, "imemo.ment", 7);
    expect_field(fields, "imemo.svar", 2);
}

/* The process has the usual values, so only a reader that believes the layout is misled. */
Test(dwarf, enumerators_are_what_the_stack_is_read_with)
{
    struct awkward awkward = awkward_start("stripped-3.1.2");
    const char *const *snapshot =
        ARGS(RBSAMPLE, "snapshot", "--layout", "layout.json", "--pid", awkward.child->pid_text);
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    for (const char *const *name = ARGS("frame_magic.eval", "iseq_type.main", "imemo.iseq"); *name;
         name++) {
        json_t *layout = json_parse(
            command_output(ARGS("cat", (SOURCE_DIR "/layouts/" HOST_CPU "-gnu/3.1.2.json"))));
        json_object_set_new(json_at(layout, "fields"), *name, json_integer(1 << 30));
        test_file_write("layout.json", test_keep(json_dumps(layout, 0)));
        expect_refusal(command_run(snapshot), 1, "does not fit");
    }
}

Test(dwarf, with_other_object_types_is_refused)
{
    const char *library =
        libruby_with(ARGS("RUBY_T_MOVED", "RUBY_T_IMEMO", "RUBY_T_IMEMO", "RUBY_T_MOVED"));
    expect_refusal(command_run(ARGS(RBSAMPLE, "layout", library)), 1, "RUBY_T_IMEMO");
}

/* In Ruby 3.0.0 to 3.0.2, the cache is a nameless struct that holds these two members itself. */
Test(dwarf, gives_an_allocation_cache_whose_type_has_no_name)
{
    static const char *const members[][2] = {{"freelist", "cache.next_slot"},
                                             {"using_page", "cache.page"}};
    for (size_t i = 0; i < ARRAY_COUNT(members); i++) {
        json_t *fields = fields_of(libruby_with(ARGS("ractor_newobj_cache", "Xactor_newobj_cache",
                                                     "ractor_newobj_size_pool_cache", "other",
                                                     "size_pool_caches", members[i][0])));
        expect_field(fields, members[i][1], 0);
    }
}

Test(dwarf, that_lacks_a_field_gives_way_to_a_built_in_layout_with_a_warning)
{
    const char *library = libruby_with(ARGS("fork_gen", "renamed"));
    struct outcome printed = command_run(ARGS(RBSAMPLE, "layout", library));
    cr_expect_str_eq(json_text_at(json_parse(printed.out), "source"), "builtin");
    expect_contains(printed.err, "rb_vm_struct.fork_gen");
    expect_contains(printed.err, library);

    setenv("LD_PRELOAD", library, 1);
    struct awkward awkward = awkward_start("dwarf-shared");
    unsetenv("LD_PRELOAD");
    struct outcome snapshot =
        command_run(ARGS(RBSAMPLE, "snapshot", "--json", "--pid", awkward.child->pid_text));
    expect_contains(snapshot.err, "rb_vm_struct.fork_gen");
    expect_contains(command_output(ARGS(RBSAMPLE, "doctor", "--pid", awkward.child->pid_text)),
                    "rb_vm_struct.fork_gen");
    cr_expect_null(
        awkward_difference(awkward.truth, json_at(json_parse(snapshot.out), "processes/0")));
}

Test(dwarf, a_refusal_names_every_missing_field)
{
    const char *library = libruby_with(ARGS("fork_gen", "renamed", "join_list", "other"));
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    expect_refusal(command_run(ARGS(RBSAMPLE, "layout", library)), 1,
                   "vm.fork_generation (rb_vm_struct.fork_gen), "
                   "thread.joiners (rb_thread_struct.join_list)");
}

Test(dwarf, a_feature_that_is_off_names_its_missing_field)
{
    const char *library =
        libruby_with(ARGS("using_page", "renamed", "local_table_size", "other_name"));
    setenv("LD_PRELOAD", library, 1);
    const char *pid = awkward_start("dwarf-shared").child->pid_text;
    unsetenv("LD_PRELOAD");
    expect_refusal(command_run(ARGS(RBSAMPLE, "heap", "--pid", pid)), 1, "it has no cache.page (");
    expect_contains(command_run(ARGS(RBSAMPLE, "snapshot", "--pid", pid)).err,
                    "it has no locals.count (rb_iseq_constant_body.local_table_size)");
}

/* Ruby 4.0's ZJIT stands in for the next one's, whose types this layout claims to have. */
Test(dwarf, a_zjit_that_leaves_frames_stale_is_refused)
{
    const char *library = libruby_of("conda-4.0.6");
    json_t *layout = json_parse(command_output(ARGS(RBSAMPLE, "layout", library)));
    json_object_set_new(json_at(layout, "fields"), "frame.zjit_pc", json_integer(0));
    test_file_write("layout.json", test_keep(json_dumps(layout, 0)));
    command_output(ARGS("objcopy", "--redefine-sym", "rb_zjit_enabled_p=rb_zjit_entry", library,
                        "libruby.so"));
    setenv("LD_PRELOAD", test_path("libruby.so"), 1);
    const char *pid = test_ruby_start("conda-4.0.6", ARGS("--zjit", FIXTURE("spin.rb")))->pid_text;
    unsetenv("LD_PRELOAD");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", "--layout", "layout.json", "--pid", pid)),
                   1, "ZJIT keeps its frames");
}
