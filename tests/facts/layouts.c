/* Where a layout comes from, and that a wrong one never gives a wrong stack. */
#include "support/backtrace.h"

#include <fnmatch.h>

static json_t *layout_of(struct child *target)
{
    return json_parse(command_output(ARGS(RBSAMPLE, "layout", "--pid", target->pid_text)));
}

static const char *layout_save(json_t *layout)
{
    const char *text = test_keep(json_dumps(layout, JSON_INDENT(1)));
    return test_file_write("layout.json", test_format("%s\n", text));
}

static struct outcome snapshot_with(const char *layout, struct awkward awkward)
{
    return command_run(
        ARGS(RBSAMPLE, "snapshot", "--json", "--layout", layout, "--pid", awkward.child->pid_text));
}

/* Every stack and state is as Ruby says, whatever rbsample may have warned of. */
static void expect_truth(struct outcome outcome, struct awkward awkward, const char *what)
{
    cr_assert_eq(outcome.status, 0, "%s was refused: %s", what, outcome.err);
    json_t *process = json_at(json_parse(outcome.out), "processes/0");
    const char *difference = awkward_difference(awkward.truth, process);
    cr_expect_null(difference, "%s: %.600s", what, difference);
    cr_expect_eq(json_array_size(json_at(process, "threads")),
                 json_array_size(json_at(awkward.truth, "threads")) + 1, "%s", what);
    json_each (thread, json_at(process, "threads")) {
        if (!json_is_true(json_at(thread, "main")))
            cr_expect_str_eq(json_text_at(thread, "state"), "sleep", "%s", what);
    }
}

static void expect_layout_refused(struct outcome outcome, const char *what)
{
    cr_expect_neq(outcome.status, 0, "%s was accepted", what);
    expect_refusal(outcome, 1, "layout");
}

Test(layout, of_a_stripped_ruby_is_built_in)
{
    struct awkward awkward = awkward_start("debian-12");
    json_t *layout = layout_of(awkward.child);
    cr_expect_str_eq(json_text_at(layout, "source"), "builtin");
    cr_expect_str_eq(json_text_at(layout, "ruby"), json_text_at(awkward.truth, "version"));

    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", "--pid", awkward.child->pid_text)), 1,
                   "--layout");
}

Test(layout, printed_from_a_file_serves_a_stripped_ruby)
{
    setenv("RBSAMPLE_NO_BUILTIN_LAYOUTS", "1", 1);
    json_t *layout =
        json_parse(command_output(ARGS(RBSAMPLE, "layout", libruby_of("dwarf-shared"))));
    cr_expect_str_eq(json_text_at(layout, "source"), "dwarf");

    struct awkward awkward = awkward_start("debian-12");
    json_t *process = snapshot_take(awkward.child->pid_text, ARGS("--layout", layout_save(layout)));
    const char *difference = awkward_difference(awkward.truth, process);
    cr_expect_null(difference, "%s", difference);
    const char *const *spin = test_ruby_command("debian-12", ARGS(FIXTURE("spin.rb"), "--cued"));
    expect_spin_profile(spin_launched(ARGS("--layout", "layout.json"), spin));
}

Test(layout, file_may_have_a_bom_and_crlf)
{
    struct awkward awkward = awkward_start("conda-3.4.8");
    layout_save(layout_of(awkward.child));
    command_output(ARGS("sed", "-i", "-e", "1s/^/\xef\xbb\xbf/", "-e", "s/$/\r/", "layout.json"));
    json_t *process = snapshot_take(awkward.child->pid_text, ARGS("--layout", "layout.json"));
    cr_expect_null(awkward_difference(awkward.truth, process));
}

Test(layout, file_that_is_no_layout_is_refused)
{
    struct awkward awkward = awkward_start("system");
    expect_refusal(snapshot_with("absent.json", awkward), 1, "absent.json");
    const char *const *texts = ARGS("", "{\"format\": 1", "[]", "{\"format\": 1, \"fields\": {}}");
    for (; *texts; texts++)
        expect_refusal(snapshot_with(test_file_write("bad.json", *texts), awkward), 1, "bad.json");
    expect_refusal(command_run(ARGS(RBSAMPLE, "layout", "/bin/sh")), 1, "/bin/sh");
}

#define NAME_OF(unused, id, name) name,

/* These two builds of 3.3 differ only in the size of a fiber's jump buffer. */
static bool is_a_build_of_3_3(const char *ruby)
{
    return strcmp(ruby, "stripped-3.3.6") == 0 || strcmp(ruby, "debian-13") == 0;
}

/* Each layout claims to be of the target's version, so that only the live checks can tell. */
TEST_ON(STRIPPED_RUBIES, layout, of_another_ruby_gives_nothing_wrong)
{
    static const char *const others[] = {STRIPPED_RUBIES(NAME_OF, )};
    struct awkward awkward = awkward_start(ruby);
    for (size_t i = 0; i < ARRAY_COUNT(others); i++) {
        struct child *other = test_ruby_start(others[i], ARGS(FIXTURE("awkward.rb")));
        json_t *layout = layout_of(other);
        child_succeed(other);
        json_object_set(layout, "ruby", json_at(awkward.truth, "version"));
        struct outcome outcome = snapshot_with(layout_save(layout), awkward);
        if (strcmp(others[i], ruby) == 0) {
            expect_truth(outcome, awkward, others[i]);
            cr_expect_str_empty(outcome.err);
        } else if (is_a_build_of_3_3(ruby) && is_a_build_of_3_3(others[i])) {
            expect_truth(outcome, awkward, others[i]);
            expect_contains(outcome.err, "a fiber is shown without the code that resumed it");
        } else {
            expect_layout_refused(outcome, others[i]);
        }
    }
}

static bool is_for_values(const char *field)
{
    const char *glob = "@(frame.@(self|sp)|object.undefined|@(locals|ivars|hash|members|shape).*)";
    return fnmatch(glob, field, FNM_EXTMATCH) == 0;
}

/* Only `heap` and `--retained` read these, and owners.c tries it with a wrong one. */
static bool is_for_references(const char *field)
{
    const char *glob =
        "@(@(vm|gc).@(registered|finalizers|*_box)|@(box|set|data|code).*|io.@(path|last_*)|"
        "gc.compact_count|heap.@(compacts_in_sweep|destination)|"
        "ractor.locals|thread.@(ractor|root_fiber)|fiber.@(self|machine_*)|ec.@(storage|last_*)|"
        "klass.@(*methods|constants|*_caches*|includer*)|imemo.@(env|*cache*|fields|cvar_entry))";
    return fnmatch(glob, field, FNM_EXTMATCH) == 0;
}

/* The fields that a snapshot of sleeping threads can do without. A new one belongs here or is
 * checked. */
static bool is_dispensable(const char *field)
{
    const char *const *globs =
        ARGS("vm.@(ractor_count|lock_owner|fork_generation|objspace)", "ractor.@(gvl_holder|cache)",
             "thread.@(queue_node|waiting_reason|locking_mutex|joiners|native)", "ec.locals",
             "fiber.@(resumer|jump_buffer_size)", "object.@(old_flags|shared_flag)",
             "klass.@(super|singleton_flag|variables)", "heap.@(pages|page_count|marked)",
             "@(thread.awaited_fd|io.fd|fiber_pool.@(used|vm_stack_size))",
             "@(native|mutex|symbol|shape|st_table|gc|pool|page|cache).*");
    while (*globs && fnmatch(*globs, field, FNM_EXTMATCH) != 0)
        globs++;
    return *globs != NULL;
}

Test(layout, with_any_one_field_moved_gives_nothing_wrong)
{
    struct awkward awkward = awkward_start("stripped-3.4.8");
    json_t *layout = layout_of(awkward.child);
    const char *name;
    json_t *field;
    json_object_foreach (json_at(layout, "fields"), name, field) {
        json_int_t offset = json_integer_value(field);
        if (is_for_references(name) || json_integer_set(field, offset + 8) != 0)
            continue;
        struct outcome outcome = snapshot_with(layout_save(layout), awkward);
        if (is_dispensable(name) || is_for_values(name))
            expect_truth(outcome, awkward, name);
        else
            expect_layout_refused(outcome, name);
        if (strcmp(name, "vm.objspace") == 0 || strcmp(name, "gc.count") == 0)
            expect_contains(outcome.err, "GC is not shown");
        if (is_for_values(name))
            expect_contains(outcome.err, "the values of variables cannot be read");
        json_integer_set(field, offset);
    }
}

Test(layout, that_is_wrong_writes_no_profile)
{
    layout_save(layout_of(awkward_start("stripped-3.2.2").child));
    struct child *target = test_ruby_start("stripped-3.4.8", ARGS(FIXTURE("spin.rb")));
    expect_refusal(command_run(ARGS(RBSAMPLE, "record", "--layout", "layout.json", "-o", "app.json",
                                    "--pid", target->pid_text)),
                   1, "layout");
    cr_expect_not(test_file_exists("app.json") || test_file_exists("app.rbsample"));
}

/* Starts 3.4.8 with its library changed to claim another version. */
static struct awkward impersonate(const char *version)
{
    const char *script =
        "File.binwrite('libruby.so', File.binread(ARGV[0])"
        ".gsub(\"3.4.8\\0\", \"#{ARGV[1]}\\0\").gsub('ruby 3.4.8', \"ruby #{ARGV[1]}\"))";
    command_output(
        test_ruby_command("system", ARGS("-e", script, libruby_of("stripped-3.4.8"), version)));
    setenv("LD_PRELOAD", test_path("libruby.so"), 1);
    struct awkward awkward = awkward_start("stripped-3.4.8");
    unsetenv("LD_PRELOAD");
    cr_assert_str_eq(json_text_at(awkward.truth, "version"), version);
    return awkward;
}

Test(layout, fits_an_unlisted_patch_release)
{
    struct awkward awkward = impersonate("3.4.3");
    json_t *process = snapshot_take(awkward.child->pid_text, NO_OPTIONS);
    cr_expect_str_eq(json_text_at(process, "ruby"), "3.4.3");
    cr_expect_null(awkward_difference(awkward.truth, process));
}

Test(layout, of_an_unknown_series_is_refused_with_the_remedy)
{
    const char *pid = impersonate("9.9.9").child->pid_text;
    struct outcome outcome = command_run(ARGS(RBSAMPLE, "snapshot", "--json", "--pid", pid));
    expect_refusal(outcome, 1, "Ruby 9.9.9 has no built-in layout");
    expect_contains(outcome.err, "--layout FILE");
}
