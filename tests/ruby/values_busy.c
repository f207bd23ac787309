/* Values read from a program that runs on, while GC frees and moves them. */
#include "rbsample/ruby/path.h"
#include "ruby/probe.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    WANTED_READINGS = 300, /* from stops */
    UNSTOPPED_PER_STOP = 20
};
enum {
    TAG_SERVE = 1,
    TAG_ADD
};

struct readings {
    struct probe *probe;
    struct ruby_path *path;
    struct ruby_text text;
    size_t requests;
    size_t unstopped_requests;
    size_t sums;
};

static uint64_t tag_method(struct ruby_tagger *tagger, const struct ruby_method *method)
{
    (void)tagger;
    if (strcmp(method->label, "Object#serve") == 0)
        return TAG_SERVE;
    return strcmp(method->label, "Object#add") == 0 ? TAG_ADD : 0;
}

static bool read_number(struct ruby_vm *vm, const struct ruby_frame *frame, const char *name,
                        int64_t *number)
{
    ruby_value value;
    struct ruby_description described;
    enum ruby_lookup lookup = ruby_frame_local(vm, frame, name, &value);
    /* Anything but a Fixnum is a wrong reading, which no right one can be mistaken for. */
    bool is_fixnum = lookup == RUBY_FOUND && ruby_value_describe(vm, value, &described) &&
                     described.kind == RUBY_FIXNUM;
    *number = is_fixnum ? described.fixnum : -1;
    return lookup != RUBY_UNREADABLE;
}

static void read_request(struct readings *readings, const struct ruby_frame *frame)
{
    struct ruby_vm *vm = readings->probe->vm;
    int64_t number;
    ruby_value value;
    enum ruby_lookup lookup = ruby_path_follow(vm, readings->path, frame, &value);
    if (lookup == RUBY_FOUND)
        lookup = ruby_value_text(vm, value, 100, &readings->text);
    bool has_number = read_number(vm, frame, "number", &number);
    if (!ruby_values_end(vm) || lookup == RUBY_UNREADABLE || !has_number)
        return;
    const char *path = lookup == RUBY_FOUND ? readings->text.bytes.items : "no path";
    SCOPED_FREE char *expected = xasprintf("/orders/%" PRId64, number);
    if (strcmp(path, expected) != 0)
        test_fail("request %" PRId64 " had %s", number, path);
    readings->requests += readings->probe->copy.stopped;
    readings->unstopped_requests += !readings->probe->copy.stopped;
}

static void read_sum(struct readings *readings, const struct ruby_frame *frame)
{
    struct ruby_vm *vm = readings->probe->vm;
    int64_t left;
    int64_t right;
    bool is_read = read_number(vm, frame, "left", &left) && read_number(vm, frame, "right", &right);
    if (!ruby_values_end(vm) || !is_read)
        return;
    if (left < 0 || right != left + 1)
        test_fail("add had %" PRId64 " and %" PRId64, left, right);
    readings->sums++;
}

static void read_sample(struct readings *readings, bool is_running)
{
    struct probe *probe = readings->probe;
    vec_each (frame, &probe->stack.frames) {
        uint64_t tag = frame->method ? frame->method->tag : 0;
        if (tag && ruby_values_begin(probe->vm, &probe->copy, is_running))
            (tag == TAG_SERVE ? read_request : read_sum)(readings, frame);
    }
}

static bool has_enough(const struct readings *readings, bool has_jit)
{
    return readings->requests >= WANTED_READINGS && readings->unstopped_requests > 0 &&
           (has_jit || readings->sums > 0);
}

static void expect_no_wrong_value(const char *ruby, const char *option, bool has_jit)
{
    struct error error;
    struct ruby_tagger tagger = {tag_method};
    struct child *child = test_ruby_start(ruby, ARGS(option, FIXTURE("values/busy.rb")));
    struct readings readings = {probe_attach(child, NULL),
                                .path = ruby_path_parse("request.@env['PATH_INFO']", &error)};
    ruby_vm_set_tagger(readings.probe->vm, &tagger);
    remote_addr thread = probe_thread(readings.probe, NULL);
    for (nanoseconds start = clock_now(); !has_enough(&readings, has_jit);) {
        if (probe_sample(readings.probe, thread, true))
            read_sample(&readings, has_jit);
        /* Without a stop, frames come and go while they are copied. */
        for (int i = 0; i < UNSTOPPED_PER_STOP; i++) {
            if (probe_sample(readings.probe, thread, false))
                read_sample(&readings, true);
        }
        cr_assert(clock_now() - start < 60 * SECOND, "only %zu, %zu and %zu were read",
                  readings.requests, readings.unstopped_requests, readings.sums);
        /* The program must get some way between two stops. */
        usleep(300);
    }
    vec_free(&readings.text.bytes);
    ruby_path_free(readings.path);
    probe_free(readings.probe);
}

TEST_ON(STRIPPED_RUBIES, busy_values, are_never_wrong)
{
    expect_no_wrong_value(ruby, "-W0", false);
}

TEST_ON(MODERN_RUBIES, busy_values, are_never_wrong_under_yjit)
{
    expect_no_wrong_value(ruby, "--yjit", true);
}

Test(busy_values, are_never_wrong_under_zjit)
{
    expect_no_wrong_value("stripped-4.0.6", "--zjit", true);
}
