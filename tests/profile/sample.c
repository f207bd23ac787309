/* Writing recordings by hand. */
#include "profile/sample.h"
#include "rbsample/base/file.h"
#include "support/support.h"

#include <fcntl.h>

#define SHOP "/srv/shop/shop.rb"

static int create(const char *name)
{
    int fd = open(test_path(name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    cr_assert_geq(fd, 0, "cannot create %s", name);
    return fd;
}

struct draft draft_open(const char *name, nanoseconds start)
{
    struct draft draft = {create(name), test_path(name), .time = start};
    struct profile_header header = {.start = start, .interval = MILLISECOND, .rate = 1000};
    struct error error;
    draft.writer = profile_writer_new(draft.fd, name, &header, &error);
    cr_assert_not_null(draft.writer, "%s", error.cause);
    draft.process = profile_writer_process(draft.writer, 100, 1, "3.4.8", start);
    draft.thread = profile_writer_thread(draft.writer, draft.process, 1, 100, true, start);
    return draft;
}

static stack_id push(const struct draft *draft, stack_id caller,
                     struct profile_func_description func, line_number line, bool plumbing)
{
    func_id id = profile_writer_func(draft->writer, &func);
    return profile_writer_stack(draft->writer, caller,
                                profile_writer_frame(draft->writer, id, line, plumbing));
}

static stack_id push_method(const struct draft *draft, stack_id caller, const char *name,
                            const char *path, line_number first_line, line_number line)
{
    return push(draft, caller,
                (struct profile_func_description){FUNC_RUBY, name, path, .line = first_line}, line,
                false);
}

stack_id draft_call(const struct draft *draft, stack_id caller, const char *name, const char *path,
                    line_number line)
{
    return push_method(draft, caller, name, path, 1, line);
}

static stack_id push_plain(const struct draft *draft, stack_id caller, enum func_kind kind,
                           const char *name)
{
    return push(draft, caller, (struct profile_func_description){kind, name, .path = ""}, 0, false);
}

stack_id draft_call_c(const struct draft *draft, stack_id caller, const char *name)
{
    return push_plain(draft, caller, FUNC_CFUNC, name);
}

void draft_spans(struct draft *draft, unsigned count, struct profile_span span)
{
    span.wall = span.wall ? span.wall : MILLISECOND;
    for (; count > 0; count--, draft->time += span.wall) {
        span.start = draft->time;
        profile_writer_span(draft->writer, draft->thread, &span);
    }
}

void draft_flush(const struct draft *draft)
{
    struct error error;
    cr_assert(profile_writer_flush(draft->writer, &error), "%s", error.cause);
}

const char *draft_finish(struct draft *draft)
{
    struct error error;
    cr_assert(profile_writer_finish(draft->writer, &error), "%s", error.cause);
    profile_writer_free(draft->writer);
    fd_release(&draft->fd);
    return draft->path;
}

static void write_checkout(struct draft *draft)
{
    stack_id top = draft_call(draft, 0, "<main>", SHOP, 11);
    struct profile_span span = {.cpu = MILLISECOND,
                                .label = profile_writer_string(draft->writer, "GET /cart")};
    span.stack = push_method(draft, push_method(draft, top, "Shop#checkout", SHOP, 6, 7),
                             "Shop#total", SHOP, 2, 3);
    draft_spans(draft, 100, span);
    draft_flush(draft);

    stack_id receipt = push_method(draft, top, "Shop#checkout", SHOP, 6, 8);
    struct profile_func_description native = {
        FUNC_NATIVE,
        "call_cfunc",
        "",
        .address = 0x4000,
        .size = 64,
        .library = profile_writer_library(draft->writer, "/lib/libz.so.1",
                                          "00112233445566778899aabbccddeeff01234567", "")};
    span.stack =
        push(draft, push_plain(draft, receipt, FUNC_CFUNC, "Zlib.deflate"), native, 0, true);
    native.name = "deflate";
    native.address = 0x5000;
    span.stack = push(draft, span.stack, native, 0, false);
    span.state = STATE_NATIVE;
    draft_spans(draft, 40, span);

    span = (struct profile_span){.cpu = MILLISECOND, .state = STATE_GC, GC_MINOR, 5};
    span.stack = push_plain(draft, receipt, FUNC_GC, "(garbage collection)");
    draft_spans(draft, 10, span);
    span.gc = GC_MAJOR;
    span.gc_run++;
    draft_spans(draft, 10, span);
    draft_flush(draft);
}

static void write_walk_and_sleep(struct draft *draft)
{
    struct profile_span span = {.cpu = MILLISECOND, .waiters = 1};
    span.stack = draft_call(draft, 0, "<main>", SHOP, 12);
    for (int depth = 0; depth < 3; depth++)
        span.stack = draft_call(draft, span.stack, "Tree#walk",
                                "/var/lib/gems/3.4.0/gems/tree-1.2.0/lib/tree.rb", 4);
    draft_spans(draft, 30, span);
    span = (struct profile_span){.wall = 150 * MILLISECOND, .state = STATE_SLEEP};
    span.stack =
        push_plain(draft, draft_call(draft, 0, "<main>", SHOP, 13), FUNC_CFUNC, "Kernel#sleep");
    draft_spans(draft, 2, span);
    draft_flush(draft);
}

static void write_worker(struct draft *draft, nanoseconds start)
{
    draft->thread = profile_writer_thread(draft->writer, draft->process, 2, 101, false, start);
    draft->time = start;
    stack_id block = draft_call(draft, 0, "block in <main>", "/srv/shop/worker.rb", 2);
    struct profile_span span = {.wall = 160 * MILLISECOND, .state = STATE_IO};
    span.stack = push_plain(draft, block, FUNC_CFUNC, "IO#read");
    draft_spans(draft, 1, span);
    profile_writer_thread_name(draft->writer, draft->thread, start + 5 * MILLISECOND, "worker");
    span = (struct profile_span){.wall = 30 * MILLISECOND, .state = STATE_GVL_WAIT};
    span.stack = draft_call(draft, block, "Set#add", "/usr/lib/ruby/3.4.0/set.rb", 9);
    draft_spans(draft, 1, span);
    draft_spans(draft, 50, (struct profile_span){.cpu = MILLISECOND / 2, .stack = span.stack});
    profile_writer_thread_end(draft->writer, draft->thread, draft->time);
    draft_flush(draft);
}

static void write_child(struct draft *draft, nanoseconds start)
{
    process_id child = profile_writer_process(draft->writer, 200, 2, "3.4.8", start);
    draft->thread = profile_writer_thread(draft->writer, child, 1, 200, true, start);
    draft->time = start;
    stack_id stack = draft_call(draft, draft_call(draft, 0, "<main>", SHOP, 1), SAMPLE_ODD_NAME,
                                "/srv/shop/odd one.rb", 1);
    draft_spans(draft, 10, (struct profile_span){.cpu = MILLISECOND, .stack = stack});
    profile_writer_process_end(draft->writer, child, draft->time, 0);
}

const char *sample_write(const char *name, nanoseconds delay)
{
    nanoseconds start = SAMPLE_START + delay;
    struct draft draft = draft_open(name, start);
    profile_writer_meta(draft.writer, "revision", "abc123");
    profile_writer_process_title(draft.writer, draft.process, "shop server");
    profile_writer_counter(draft.writer, draft.process, COUNTER_RESIDENT, start, 10 << 20);
    profile_writer_counter(draft.writer, draft.process, COUNTER_GC_RUNS, start, 4);
    write_checkout(&draft);
    profile_writer_counter(draft.writer, draft.process, COUNTER_RESIDENT, draft.time, 12 << 20);
    profile_writer_counter(draft.writer, draft.process, COUNTER_GC_RUNS, draft.time, 6);
    write_walk_and_sleep(&draft);
    write_worker(&draft, start);
    write_child(&draft, start);
    profile_writer_stats(draft.writer, &(struct profile_stats){.duration = 490 * MILLISECOND,
                                                               .paused = 7 * MILLISECOND,
                                                               .ticks = 441,
                                                               .missed_ticks = 49,
                                                               .samples = 700,
                                                               .stops = 250,
                                                               .cut_stacks = 2});
    return draft_finish(&draft);
}

struct profile *sample_load(const char *path, const struct profile_filter *filter)
{
    struct error error;
    struct profile *profile = profile_load(&path, 1, filter, &error);
    if (!profile)
        test_fail("%s", error.cause);
    return profile;
}

uint8_t *bytes_read(const char *path, size_t *size)
{
    SCOPED_FD int fd = file_open_regular(AT_FDCWD, test_path(path));
    char *bytes = fd >= 0 ? file_read_all(fd, SIZE_MAX, size) : NULL;
    if (!bytes)
        test_fail("cannot read %s", path);
    return test_keep(bytes);
}

const char *bytes_write(const char *name, const void *bytes, size_t size)
{
    SCOPED_FD int fd = create(name);
    cr_assert(file_write_all(fd, bytes, size));
    return test_path(name);
}
