/* Core files, from the kernel and from gcore, whole and damaged. */
#include "rbsample/base/random.h"
#include "support/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARKED FIXTURE("incidents/parked.rb")

static void allow_cores(void)
{
    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_CORE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    if (strcmp(test_file_read("/proc/sys/kernel/core_pattern"), "core\n") != 0 ||
        limit.rlim_max != RLIM_INFINITY || setrlimit(RLIMIT_CORE, &limit) != 0)
        test_skip("needs kernel.core_pattern=core, and no hard limit on the size of cores");
}

static struct child *parked_start(const char *ruby)
{
    struct child *target = test_ruby_start(ruby, ARGS(PARKED));
    child_wait_blocked(target);
    return target;
}

static const char *await_core(struct child *target)
{
    WAIT_UNTIL(!child_is_alive(target));
    return test_file_exists("core") ? "core" : test_format("core.%d", target->pid);
}

/* Ruby has no handler for this signal, so the core is of the process as it stood. */
static const char *kernel_core(struct child *target)
{
    kill(target->pid, SIGTRAP);
    return await_core(target);
}

/* gcore writes out each arena's 64 MB, used or not. */
static struct child *start_for_gcore(void)
{
    setenv("MALLOC_ARENA_MAX", "1", 1);
    return parked_start("debian-12");
}

static const char *gcore(const struct child *target)
{
    command_output(ARGS(test_tool("gcore"), "-o", "taken", target->pid_text));
    return test_format("taken.%d", target->pid);
}

static struct outcome read_core(const char *core, const char *const *options)
{
    return command_run(args_join(ARGS(RBSAMPLE, "snapshot", "--core", core), options));
}

static json_t *core_json(const char *core, const char *const *options)
{
    struct outcome outcome = read_core(core, args_join(ARGS("--json"), options));
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    return json_at(json_parse(outcome.out), "processes/0");
}

static void expect_same(json_t *live, json_t *core, const char *list, const char *const *keys)
{
    cr_assert_eq(json_array_size(json_at(core, list)), json_array_size(json_at(live, list)));
    for (size_t i = 0; i < json_array_size(json_at(live, list)); i++) {
        for (const char *const *key = keys; *key; key++) {
            const char *path = test_format("%s/%zu/%s", list, i, *key);
            cr_expect(json_equal(json_at(live, path), json_at(core, path)), "%s: %s, not %s", path,
                      json_show(json_at(core, path)), json_show(json_at(live, path)));
        }
    }
}

static void expect_same_process(json_t *live, json_t *core)
{
    cr_expect_eq(json_array_size(json_at(live, "threads")), 3);
    cr_expect_eq(json_array_size(json_at(live, "fibers")), 2);
    cr_expect_str_eq(json_text_at(live, "threads/0/state"), "io");
    expect_same(live, core, "threads", ARGS("tid", "name", "state", "waits_for", "frames"));
    expect_same(live, core, "fibers", ARGS("thread", "frames"));
    json_t *frames = json_at(snapshot_thread(core, "teller"), "frames");
    cr_expect_str_eq(json_text_at(json_pick(frames, "label", "Bank#transfer"), "locals/note"),
                     "\"rent\"");
}

TEST_ON(ALL_RUBIES, core, gives_the_frames_and_locals_of_a_live_snapshot)
{
    allow_cores();
    struct child *target = parked_start(ruby);
    const char *const *options = ARGS("--locals", "--native", "none");
    json_t *live = snapshot_take(target->pid_text, options);
    expect_same_process(live, core_json(kernel_core(target), options));
}

Test(core, from_gcore_has_native_frames_and_no_crash_and_survives_the_loss_of_its_notes)
{
    struct child *target = start_for_gcore();
    const char *const *options = ARGS("--locals", "--native", "all");
    json_t *live = snapshot_take(target->pid_text, options);
    const char *core = gcore(target);
    json_t *read = core_json(core, options);
    expect_same_process(live, read);
    json_pick(json_at(read, "threads/0/frames"), "label", "ruby_run_node");
    cr_expect(json_is_null(json_at(read, "signal")));

    /* gcore writes the notes last. */
    const char *notes = strstr(command_output(ARGS("readelf", "-lW", core)), "NOTE ");
    cr_assert_eq(truncate(test_path(core), strtol(notes + strlen("NOTE "), NULL, 16)), 0);
    struct outcome cut = read_core(core, ARGS("--all"));
    cr_expect_eq(cut.status, 0);
    expect_contains(cut.err, "is cut short");
    expect_contains(cut.out, "Bank#transfer");
}

TEST_ON(STRIPPED_RUBIES, core, marks_the_thread_that_crashed)
{
    allow_cores();
    struct child *target = test_ruby_start(ruby, ARGS(FIXTURE("incidents/crash.rb")));
    child_send(target, "go");
    const char *core = await_core(target);
    json_t *process = core_json(core, ARGS("--locals"));
    json_t *worker = snapshot_thread(process, "worker");
    /* Up to 3.2, Ruby's own handler ends the process with SIGABRT. */
    cr_expect_str_eq(json_text_at(process, "signal"), "SIGSEGV");
    cr_expect(json_is_true(json_at(worker, "crashed")));
    cr_expect(json_is_false(json_at(snapshot_thread(process, "bystander"), "crashed")));
    cr_expect_str_eq(json_text_at(worker, "frames/0/label"), "write_pixel");
    json_t *caller = json_pick(json_at(worker, "frames"), "label", "Object#resize_image");
    cr_expect_str_eq(json_text_at(caller, "locals/width"), "640");
    expect_contains(read_core(core, NO_OPTIONS).out,
                    "\nCrashed: died of SIGSEGV in thread 3 \"worker\", at write_pixel\n"
                    "    in Object#resize_image");
}

Test(core, shows_a_crash_in_a_thread_that_is_not_ruby_s)
{
    allow_cores();
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("incidents/crash.rb")));
    child_send(target, "foreign");
    expect_contains(read_core(await_core(target), NO_OPTIONS).out,
                    "SIGSEGV in thread 3 \"(not a Ruby thread)\", at write_pixel");
}

/* Ruby's report of a crash maps each library once more, and its debug file, to read their symbols.
 */
Test(core, of_a_crash_names_only_the_missing_files_that_were_loaded)
{
    allow_cores();
    struct child *target = test_ruby_start("system", ARGS(FIXTURE("incidents/crash.rb")));
    child_send(target, "go");
    const char *said = read_core(await_core(target), ARGS("--root", ".")).err;
    const char *named = strstr(said, "/libc.so.6 (");
    cr_assert_not_null(named, "%s", said);
    expect_lacks(named + 1, "/libc.so.6 (");
    expect_lacks(said, ".debug");
}

Test(core, names_a_file_that_is_missing_or_differs_and_finds_it_under_a_root)
{
    allow_cores();
    const char *library = copy_within_reach(libruby_of("system"));
    setenv("LD_PRELOAD", library, 1);
    struct child *target = parked_start("system");
    unsetenv("LD_PRELOAD");
    const char *core = kernel_core(target);
    command_output(ARGS("mkdir", "root"));
    command_output(ARGS("cp", "--parents", library, "root"));

    command_output(ARGS("cp", libruby_of("debian-13"), library));
    struct outcome differs = read_core(core, NO_OPTIONS);
    expect_refusal(differs, 1, "is now another build");
    expect_contains(differs.err, library);
    cr_assert_eq(unlink(library), 0);
    struct outcome missing = read_core(core, NO_OPTIONS);
    expect_refusal(missing, 1, "is missing");
    expect_contains(missing.err, "--root");

    struct outcome rooted = read_core(core, ARGS("--root", "root", "--all"));
    cr_expect_eq(rooted.status, 0, "%s", rooted.err);
    expect_contains(rooted.out, "Bank#transfer");
    expect_contains(rooted.err, "libc.so.6 (build id ");
    expect_lacks(rooted.err, library);
}

static off_t size_of(const char *core)
{
    struct stat status;
    cr_assert_eq(stat(test_path(core), &status), 0);
    return status.st_size;
}

Test(core, that_is_cut_gives_what_is_left_with_a_warning)
{
    allow_cores();
    struct child *target = parked_start("system");
    const char *core = kernel_core(target);
    cr_assert_eq(truncate(test_path(core), size_of(core) - 30000), 0);
    struct outcome nearly = read_core(core, ARGS("--all"));
    expect_contains(nearly.err, "is cut short");
    expect_contains(nearly.out, "Bank#transfer");

    cr_assert_eq(truncate(test_path(core), size_of(core) / 4), 0);
    struct outcome little = read_core(core, NO_OPTIONS);
    cr_expect_eq(little.status, 0);
    expect_contains(little.err, "is cut short");
    expect_contains(little.out, test_format("(main), tid %d", target->pid));
    expect_contains(little.out, "SIGTRAP");

    cr_assert_eq(truncate(test_path(core), 100), 0);
    expect_refusal(read_core(core, NO_OPTIONS), 1, "cut short");
}

/* The damage adds up, so the later rounds find little left. */
Test(core, that_is_damaged_is_read_or_refused)
{
    enum {
        ROUNDS = 20,
        WORDS_PER_ROUND = 300,
        HEAD = 16 << 10
    };
    allow_cores();
    const char *core = kernel_core(parked_start("stripped-3.2.2"));
    SCOPED_FD int fd = open(test_path(core), O_RDWR | O_CLOEXEC);
    uint64_t words = (uint64_t)size_of(core) / sizeof(uint64_t);
    struct random random = {17};
    int read = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int damaged = 0; damaged < WORDS_PER_ROUND;) {
            uint64_t word;
            off_t at = (off_t)(random_below(&random, damaged ? words : HEAD / 8) * sizeof word);
            cr_assert_eq(pread(fd, &word, sizeof word, at), sizeof word);
            if (!word && damaged)
                continue;
            word ^= (uint64_t)1 << random_below(&random, 64);
            cr_assert_eq(pwrite(fd, &word, sizeof word, at), sizeof word);
            damaged++;
        }
        struct outcome outcome = read_core(core, ARGS("--locals", "--native", "all", "--json"));
        cr_assert(outcome.status == 0 ? json_parse(outcome.out) != NULL : outcome.status == 1,
                  "status %d: %s", outcome.status, outcome.err);
        read += outcome.status == 0;
    }
    cr_expect_gt(read, 0);
}

Test(core, is_refused_if_it_is_none_or_not_ruby_s)
{
    allow_cores();
    expect_refusal(read_core(RBSAMPLE, NO_OPTIONS), 1, "is not the core file");
    expect_refusal(read_core("absent", NO_OPTIONS), 1, "no such file");
    struct child *sleeper = child_start(ARGS("sh", "-c", "echo ready; read line"));
    child_wait_line(sleeper, "ready");
    expect_refusal(read_core(kernel_core(sleeper), NO_OPTIONS), 1, "not the core of a Ruby");
    expect_refusal(read_core("core", ARGS("--pid", "1")), 2, "only one");
    expect_refusal(command_run(ARGS(RBSAMPLE, "snapshot", "--pid", "1", "--root", ".")), 2,
                   "--core");
}
