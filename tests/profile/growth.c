/* From samples of kept memory to estimates, in made-up recordings. */
#include "sample.h"
#include "support/support.h"

#include <fcntl.h>

enum {
    MEGABYTE = 1000000
};

struct plan {
    struct draft draft;
    uint64_t serial;
};

static struct plan plan_open(uint64_t growth)
{
    struct plan plan = {.draft = {.path = test_path("a.rbsample"), .time = SAMPLE_START}};
    struct draft *draft = &plan.draft;
    struct profile_header header = {
        .start = SAMPLE_START, .interval = MILLISECOND, .rate = 1000, .memory = MEMORY_RETAINED};
    struct error error;
    draft->fd = open(draft->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    draft->writer = profile_writer_new(draft->fd, draft->path, &header, &error);
    draft->process = profile_writer_process(draft->writer, 100, 1, "3.4.8", SAMPLE_START);
    draft->thread =
        profile_writer_thread(draft->writer, draft->process, 1, 100, true, SAMPLE_START);
    for (uint64_t step = 0; step < 2; step++)
        profile_writer_counter(draft->writer, draft->process, COUNTER_RESIDENT,
                               SAMPLE_START + step * MILLISECOND, 50 * MEGABYTE + step * growth);
    draft_spans(draft, 5, (struct profile_span){.stack = draft_call(draft, 0, "idle", "a.rb", 9)});
    return plan;
}

/* Each sample stands for a hundred pieces, of `megabytes` in all. */
static void keep(struct plan *plan, line_number line, enum sample_source source, int samples,
                 uint64_t megabytes, const char *owner)
{
    struct draft *draft = &plan->draft;
    struct profile_allocation made = {SAMPLE_START, draft_call(draft, 0, "keep", "a.rb", line),
                                      .source = source};
    for (int i = 0; i < samples; i++) {
        profile_writer_allocation(draft->writer, draft->thread, &made, ++plan->serial);
        profile_writer_fate(
            draft->writer,
            &(struct profile_fate){plan->serial, FATE_SURVIVED, 100, megabytes * MEGABYTE / 100},
            owner);
    }
}

static const char *report(const char *path, const char *measure, const char *format)
{
    return command_output(
        ARGS(RBSAMPLE, "report", path, "--measure", measure, "--by", "line", "-f", format));
}

Test(growth, takes_the_source_that_saw_more_and_no_more_than_the_process_grew)
{
    struct plan plan = plan_open(20 * MEGABYTE);
    keep(&plan, 1, SAMPLED_FAULT, 5, 1, "String");
    keep(&plan, 1, SAMPLED_MALLOC, 25, 1, "String");
    keep(&plan, 2, SAMPLED_FAULT, 15, 1, "");
    keep(&plan, 2, SAMPLED_MALLOC, 1, 90, "");
    const char *path = draft_finish(&plan.draft);

    json_t *retained = json_parse(report(path, "retained", "json"));
    cr_expect_eq(json_number_at(retained, "total"), 25 * MEGABYTE);
    cr_expect_eq(json_number_at(retained, "samples"), 25);
    /* The error of 25 equal samples is a fifth, and exp(1.96 / 5) is 1.48. */
    cr_expect_float_eq(json_number_at(retained, "rows/0/high") / (25 * MEGABYTE), 1.48, 0.01);
    cr_expect_float_eq(json_number_at(retained, "rows/0/low") / (25 * MEGABYTE), 1 / 1.48, 0.01);

    json_t *resident = json_parse(report(path, "resident", "json"));
    cr_expect_eq(json_number_at(resident, "resident_growth"), 20 * MEGABYTE);
    cr_expect_eq(json_number_at(resident, "rows/0/self"), 12.5 * MEGABYTE);
    cr_expect_eq(json_number_at(resident, "rows/1/self"), 7.5 * MEGABYTE);
    cr_expect_eq(json_number_at(resident, "recording/allocation_samples"), 0);
}

Test(growth, names_no_line_when_the_largest_has_too_few_samples)
{
    struct plan plan = plan_open(100 * MEGABYTE);
    keep(&plan, 1, SAMPLED_MALLOC, 1, 60, "String");
    keep(&plan, 2, SAMPLED_MALLOC, 9, 1, "String");
    const char *path = draft_finish(&plan.draft);
    const char *text = report(path, "resident", "text");
    expect_contains(text, "too few samples to name any line");
    expect_contains(text, "heap --owners --growth");
    expect_contains(text, "The resident size grew by 100 MB");
    expect_lacks(text, "a.rb");

    json_t *rows = json_at(json_parse(report(path, "resident", "json")), "rows");
    cr_expect(json_is_false(json_at(rows, "0/enough_samples")));
    cr_expect(json_is_true(json_at(rows, "1/enough_samples")));
}

/* Such a sample is as certain as any can be, so only what became of the others tells them apart. */
Test(growth, names_a_line_for_one_large_buffer_unless_its_others_were_freed)
{
    struct plan plan = plan_open(100 * MEGABYTE);
    struct draft *draft = &plan.draft;
    for (int i = 0; i < 12; i++) {
        line_number line = i == 0 ? 1 : 2;
        struct profile_allocation made = {SAMPLE_START, draft_call(draft, 0, "keep", "a.rb", line),
                                          .source = SAMPLED_MALLOC};
        struct profile_fate fate = {++plan.serial, i < 2 ? FATE_SURVIVED : FATE_FREED, 1,
                                    (i == 0 ? 50 : 2) * (uint64_t)MEGABYTE};
        profile_writer_allocation(draft->writer, draft->thread, &made, fate.serial);
        profile_writer_fate(draft->writer, &fate, "String");
    }
    const char *text = report(draft_finish(draft), "resident", "text");
    expect_contains(text, "a.rb:1");
    expect_lacks(text, "a.rb:2");
}
