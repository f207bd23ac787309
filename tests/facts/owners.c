/* `heap --owners`, `--growth` and `--dump`, against what Ruby says of its own heap. */
#include "rbsample/base/text.h"
#include "support/observe.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    BALLAST = 10000
};

static json_t *heap_json(const char *const *options)
{
    return json_parse(command_output(args_join(ARGS(RBSAMPLE, "heap", "--json"), options)));
}

static json_t *owner_at(json_t *heap, const char *path)
{
    json_each (owner, json_at(heap, "owners")) {
        if (strcmp(json_text_at(owner, "path"), path) == 0)
            return owner;
    }
    test_fail("no owner is %s in %s", path, json_show(json_at(heap, "owners")));
}

static void expect_holders(json_t *heap)
{
    const struct {
        const char *path;
        const char *klass;
        double units;
    } holders[] = {
        {"Registry.@@all", "Array", 22},
        {"Registry.@settings[:cache]", "Hash", 23},
        {"$pair.right", "String", 24},
        {"$wide.z", "String", 25},
        {"$nested.@content.@content", "String", 26},
        {"$tagged.@note", "String", 27},
        {"$tagged_pair.@note", "String", 28},
        {"$irregular.@content", "String", 29},
        {"$tail", "String", 30},
        {"$closure.(closure).hoard", "String", 31},
        {"$method.self.@content", "String", 32},
        {"$defaulted", "Hash", 33},
        {"$sized", "Thread::SizedQueue", 34},
        {"$fiber[:kept]", "String", 35},
        {"Thread(\"worker *\")[:cache]", "Array", 38},
        {"Thread(\"caller\").(in wait_with).held", "Array", 39},
        {"Thread(\"noted\").locals[:note]", "String", 40},
        {"$strong", "String", 41},
        {"$list", "Link", 108},
    };
    for (size_t i = 0; i < ARRAY_COUNT(holders); i++) {
        json_t *owner = owner_at(heap, holders[i].path);
        cr_expect_str_eq(json_text_at(owner, "class"), holders[i].klass);
        cr_expect_float_eq(json_number_at(owner, "bytes") / BALLAST, holders[i].units, 0.3);
    }
    json_t *finalizer = json_pick(json_at(heap, "owners"), "path", "(finalizers)*.(closure).hoard");
    cr_expect_float_eq(json_number_at(finalizer, "bytes") / BALLAST, 36, 0.3);
    cr_expect_eq(json_number_at(owner_at(heap, "$list"), "holds/1/objects"), 1000);

    /* Neither of two collections keeps their common elements alive alone. */
    cr_expect_str_eq(json_text_at(heap, "owners/0/path"), "ALSO_LISTED[*]");
    cr_expect_str_eq(json_text_at(heap, "owners/0/shared_with"), "Registry.@by_id");
    cr_expect_eq(json_number_at(heap, "owners/0/objects"), 3000);
    cr_expect_eq(json_number_at(owner_at(heap, "Registry.@by_id"), "objects"), 1);
    /* All that holds the largest String is a WeakMap. */
    cr_expect_float_eq(json_number_at(heap, "unreached_bytes") / BALLAST, 500, 5);
}

TEST_ON(STRIPPED_RUBIES, owners, are_named_as_code_would_reach_them)
{
    struct child *target = test_ruby_start(ruby, ARGS(FIXTURE("heap/holders.rb")));
    json_t *heap = heap_json(ARGS("--owners", "--pid", target->pid_text));
    expect_holders(heap);
    cr_expect_eq(json_number_at(heap, "reached_bytes") + json_number_at(heap, "unreached_bytes"),
                 json_number_at(heap, "bytes"));
}

/* The fixture's leaks grow by 5, 4, 3, 2 and 1 entries in each round. */
TEST_ON(STRIPPED_RUBIES, owners, are_ranked_by_growth)
{
    const char *const paths[] = {"Tracker.@by_id", "Atlas::MAPS", "$callback.(closure).seen",
                                 "Thread.main[:visits]", "Atlas::JOBS"};
    struct child *target = test_ruby_start(ruby, ARGS(FIXTURE("heap/leaks.rb")));
    json_t *growth;
    WAIT_UNTIL((growth = heap_json(ARGS("--owners", "--growth=300ms", "-p", target->pid_text))) &&
               json_is_true(json_at(growth, "exact")) && json_number_at(growth, "objects") > 2000);
    child_send(target, "");
    json_t *sizes = json_parse(child_wait_line(target, "sizes"));
    json_t *heap = heap_json(ARGS("--owners", "--pid", target->pid_text));

    double entries = json_number_at(json_pick(json_at(growth, "rows"), "name", "Entry"), "objects");
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++) {
        json_t *gain = json_at(growth, test_format("owners/%zu", i));
        json_t *truth = json_array_get(sizes, i);
        double bytes = json_number_at(truth, "bytes");
        cr_expect_str_eq(json_text_at(gain, "path"), paths[i]);
        cr_expect_float_eq(json_number_at(gain, "objects"), 4 * entries * (double)(5 - i) / 15, 24);
        cr_expect_float_eq(json_number_at(owner_at(heap, paths[i]), "bytes"), bytes, 0.02 * bytes);
        cr_expect_float_eq(json_number_at(owner_at(heap, paths[i]), "objects"),
                           json_number_at(truth, "objects"), 2);
    }
    cr_expect_not(process_is_traced(target->pid));
}

/* Its first thread sleeps for nothing else. */
static bool is_between_readings(const struct child *reader)
{
    return process_system_call(reader->pid) == SYS_clock_nanosleep;
}

struct change {
    json_t *growth;
    const char *warnings;
    double gain; /* as Ruby has it */
};

/* `heap` is kept suspended between its readings until the change has been made. */
static struct change read_across(const char *ruby, const char *change)
{
    struct child *target = test_ruby_start(ruby, ARGS(FIXTURE("heap/passing.rb"), change));
    child_wait_blocked(target);
    struct child *reader = child_start(
        ARGS(RBSAMPLE, "heap", "--json", "--owners", "--growth=1500ms", "--pid", target->pid_text));
    WAIT_UNTIL(is_between_readings(reader));
    kill(reader->pid, SIGSTOP);
    child_send(target, "");
    double gain = strtod(child_wait_line(target, "changed"), NULL);
    child_wait_blocked(target);
    kill(reader->pid, SIGCONT);
    struct outcome outcome = child_finish(reader);
    return (struct change){json_parse(outcome.out), outcome.err, gain};
}

static void expect_no_gain(const char *change)
{
    json_each (owner, json_at(read_across("stripped-3.4.8", change).growth, "owners"))
        cr_expect_lt(json_number_at(owner, "bytes"), BALLAST, "%s", json_show(owner));
}

Test(owners, gain_nothing_by_becoming_an_argument)
{
    expect_no_gain("argument");
}

Test(owners, gain_nothing_by_a_thread_local)
{
    expect_no_gain("local");
}

Test(owners, gain_nothing_when_a_shorter_path_comes_or_goes)
{
    expect_no_gain("set");
    expect_no_gain("unset");
}

Test(owners, that_gain_what_others_lose_come_with_a_warning)
{
    expect_contains(read_across("system", "element").warnings, "$last gained, so that may only");
}

static void expect_gain(const char *change, const char *path)
{
    struct change read = read_across("system", change);
    cr_expect_str_eq(json_text_at(read.growth, "owners/0/path"), path);
    cr_expect_float_eq(json_number_at(read.growth, "owners/0/bytes"), read.gain, 0.05 * read.gain);
    cr_expect_str_empty(read.warnings);
}

Test(owners, gain_what_is_handed_on_to_them)
{
    expect_gain("rotation", "App.history");
}

Test(owners, gain_only_the_difference_when_small_objects_grow)
{
    expect_gain("logs", "App.rules.sessions");
}

static json_t *compare_dumps(const char *const *ruby_command)
{
    struct child *target = child_start(args_join(ruby_command, ARGS("ruby.json")));
    child_wait_line(target, "ready");
    command_output(ARGS(RBSAMPLE, "heap", "--dump", "ours.json", "--pid", target->pid_text));
    json_t *result = json_parse(command_output(
        ARGS(test_ruby("system"), FIXTURE("heap/compare.rb"), "ruby.json", "ours.json")));
    cr_expect_gt(json_number_at(result, "reached"), 0.99 * json_number_at(result, "live"));

    const char *key;
    json_t *kind;
    json_object_foreach (json_at(result, "kinds"), key, kind) {
        const char *sized = " OBJECT STRING ARRAY HASH STRUCT env proc ";
        const char *others = " CLASS MODULE binding method queue sized_queue Thread::SizedQueue ";
        const char *word = test_format(" %s ", key);
        double bytes = json_number_at(kind, "bytes");
        if (strstr(sized, word))
            cr_expect_float_eq(json_number_at(kind, "our_bytes"), bytes, 0.02 * bytes);
        if (strstr(sized, word) || strstr(others, word))
            cr_expect_eq(json_number_at(kind, "differing"), 0, "%s: %s", key, json_show(kind));
        /* The main thread has gone on since it made its dump. */
        if (strstr(" VM/thread fiber ", word))
            cr_expect_leq(json_number_at(kind, "differing"), 1, "%s: %s", key, json_show(kind));
    }
    return result;
}

TEST_ON(STRIPPED_RUBIES, dump, agrees_with_rubys_own)
{
    json_t *result = compare_dumps(
        test_ruby_command(ruby, ARGS(FIXTURE("heap/dumped.rb"), FIXTURE("heap/holders.rb"))));
    cr_expect_gt(json_number_at(result, "kinds/OBJECT/count"), 1000);
}

#ifndef __SANITIZE_ADDRESS__
Test(dump, agrees_with_rubys_own_for_rails)
{
    json_t *result = compare_dumps(
        ARGS(test_ruby("system"), FIXTURE("heap/dumped.rb"), FIXTURE("web/rails.ru")));
    cr_expect_gt(json_number_at(result, "live"), 50000);
}
#endif

Test(dump, is_read_by_heapy_and_has_strings_only_if_asked)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("heap/holders.rb")));
    json_t *heap = heap_json(ARGS("--dump", "plain.json", "--pid", target->pid_text));
    const char *read = command_output(ARGS(test_tool("heapy"), "read", "plain.json"));
    /* It counts the four lines of roots too. */
    expect_contains(read, test_format("object count: %.0f,", json_number_at(heap, "objects") + 4));
    expect_lacks(test_file_read("plain.json"), "\"value\":");

    const char *piped = command_output(ARGS(RBSAMPLE, "heap", "--dump=-", "-p", target->pid_text));
    cr_expect(text_starts_with(piped, "{\"type\":\"ROOT\"") && text_ends_with(piped, "}}\n"));

    heap_json(ARGS("--dump", "full.json", "--dump-strings", "--pid", target->pid_text));
    expect_contains(test_file_read("full.json"), "\"bytesize\":8, \"value\":\"registry\"");
    struct stat status;
    cr_assert_eq(stat(test_path("full.json"), &status), 0);
    cr_expect_eq(status.st_mode & (S_IRWXG | S_IRWXO), 0);
}

Test(owners, are_found_in_a_core_and_with_an_older_layout)
{
    struct child *target = test_ruby_start("stripped-3.4.8", ARGS(FIXTURE("heap/holders.rb")));
    const char *text = command_output(ARGS(RBSAMPLE, "heap", "--owners", "-p", target->pid_text));
    expect_contains(text, "2,000  $list  (Link)\n");
    expect_contains(text, "also held by Registry.@by_id\n");
    expect_contains(text, "were not reached");

    json_t *layout = json_parse(command_output(ARGS(RBSAMPLE, "layout", "-p", target->pid_text)));
    json_object_set_new(json_at(layout, "fields"), "klass.constants", json_integer(16));
    json_dump_file(layout, test_path("wrong.json"), 0);
    expect_refusal(command_run(ARGS(RBSAMPLE, "heap", "--owners", "--layout=wrong.json", "-p",
                                    target->pid_text)),
                   1, "layout");
    json_object_del(json_at(layout, "fields"), "data.type");
    json_object_del(json_at(layout, "fields"), "klass.constants");
    json_dump_file(layout, test_path("older.json"), 0);
    expect_holders(heap_json(ARGS("--owners", "--layout=older.json", "-p", target->pid_text)));

    command_output(ARGS(test_tool("gcore"), "-o", "core", target->pid_text));
    const char *core = test_format("core.%d", target->pid);
    expect_holders(heap_json(ARGS("--owners", "--core", core)));
    expect_refusal(command_run(ARGS(RBSAMPLE, "heap", "--core", core, "--dump", core)), 1,
                   "is the core");
}

Test(heap, counts_the_tables_of_hashes)
{
    struct child *target = test_ruby_start(
        "system", ARGS("-robjspace", "-e",
                       "class Index < Hash; end; all = [5, 100_000].map { |size| "
                       "Index[size.times.zip(1..)] }; $stdout.syswrite \"ready\\nsize "
                       "#{all.sum { |hash| ObjectSpace.memsize_of(hash) }}\\n\"; gets"));
    json_t *rows = json_at(heap_json(ARGS("--pid", target->pid_text)), "rows");
    cr_expect_eq(json_number_at(json_pick(rows, "name", "Index"), "bytes"),
                 strtod(child_wait_line(target, "size"), NULL));
}

Test(owners, are_refused_with_a_remedy)
{
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("heap/holders.rb")));
    const char *const *heap = ARGS(RBSAMPLE, "heap", "--pid", target->pid_text);
    expect_refusal(
        command_run(args_join(heap, ARGS("--owners", "--max-memory=100K", "--dump=d.json"))), 1,
        "too large");
    cr_expect_not(test_file_exists("d.json"));
    expect_refusal(command_run(args_join(heap, ARGS("--dump=/dev/full"))), 1, "No space");
    expect_refusal(command_run(args_join(heap, ARGS("--dump=no/d.json"))), 1, "with --dump");
    expect_refusal(command_run(args_join(heap, ARGS("--dump=-", "--owners"))), 2, "no report");
    expect_refusal(command_run(args_join(heap, ARGS("--growth=0"))), 2, "--growth");
    expect_refusal(command_run(args_join(heap, ARGS("--dump-strings"))), 2, "--dump FILE");
    expect_refusal(command_run(args_join(heap, ARGS("--core=x"))), 2, "not both");
    expect_refusal(command_run(ARGS(RBSAMPLE, "heap", "--core=x", "--growth=1s")), 2, "--growth");
}
