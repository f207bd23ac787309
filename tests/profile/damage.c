/* Recordings that are cut, changed, made up, or from a later rbsample. */
#include "fuzz/recording.h"
#include "profile/sample.h"
#include "rbsample/base/file.h"
#include "support/support.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

/* Records, as docs/recording-format.md gives them: a tag, a length and the fields. */
#define HEADER "\x01\x07\x00\xc0\x84\x3d\x00\x00\x00"
#define PROCESS_AND_THREAD "\x08\x01\x07\x0c\x01\x01"
#define SPAN_OF_1_MS "\x0f\x05\x01\x08\xc0\x84\x3d"
#define END "\x11\x00"

#define LOAD_RECORDS(records) load_records(records, sizeof(records) - 1)

static struct profile *load_records(const void *records, size_t size)
{
    SCOPED_FD int fd = fuzz_recording_wrap(records, size);
    struct error error;
    struct profile *profile =
        profile_load_inputs(&(struct profile_input){fd, "x"}, 1, NULL, &error);
    if (!profile)
        test_fail("%s", error.cause);
    return profile;
}

static nanoseconds wall_of(const struct profile *profile)
{
    nanoseconds wall = 0;
    vec_each (thread, &profile->threads)
        wall += thread->wall;
    return wall;
}

/* What the sample's blocks before `offset` hold, or -1 if its header is not among them. */
static int intact_ms(const uint8_t *bytes, size_t offset)
{
    static const int after_block[] = {-1, 0, 100, 160, 490, 730, SAMPLE_WALL_MS};
    size_t whole = 0;
    for (size_t end = 12; whole + 1 < ARRAY_COUNT(after_block); whole++) {
        uint32_t stored;
        memcpy(&stored, bytes + end + 8, sizeof stored);
        end += 16 + stored;
        if (end > offset)
            break;
    }
    return after_block[whole];
}

static void expect_intact_part(const uint8_t *bytes, size_t size, int expected_ms, size_t offset)
{
    const char *path = bytes_write("damaged.rbsample", bytes, size);
    struct error error;
    SCOPED(profile_free_scoped) struct profile *profile = profile_load(&path, 1, NULL, &error);
    if (!profile) {
        cr_assert_eq(expected_ms, -1, "at byte %zu: %s", offset, error.cause);
        cr_assert(strstr(error.cause, path) && *error.remedy, "%s", error.cause);
        return;
    }
    cr_assert_eq(wall_of(profile), (nanoseconds)expected_ms * MILLISECOND, "at byte %zu", offset);
    cr_assert(!profile->complete && profile->losses.count == 1, "at byte %zu", offset);
}

Test(damage, cut_at_any_byte)
{
    size_t size;
    const uint8_t *bytes = bytes_read(sample_write("a.rbsample", 0), &size);
    for (size_t cut = 0; cut < size; cut++)
        expect_intact_part(bytes, cut, intact_ms(bytes, cut), cut);
}

Test(damage, any_byte_changed)
{
    size_t size;
    uint8_t *bytes = bytes_read(sample_write("a.rbsample", 0), &size);
    for (size_t at = 0; at < size; at++) {
        int expected = intact_ms(bytes, at);
        for (unsigned flip = 1; flip <= 0x80; flip <<= 7) {
            bytes[at] ^= (uint8_t)flip;
            expect_intact_part(bytes, size, expected, at);
            bytes[at] ^= (uint8_t)flip;
        }
    }
}

Test(damage, report_reads_the_rest_and_says_what_is_missing)
{
    size_t size;
    const uint8_t *bytes = bytes_read(sample_write("a.rbsample", 0), &size);
    bytes_write("cut.rbsample", bytes, size - 1);
    struct outcome run =
        command_run(ARGS(RBSAMPLE, "report", "cut.rbsample", "-f", "json", "--measure", "wall"));
    cr_expect_eq(run.status, 0);
    expect_contains(run.err, "cut.rbsample is cut short: its first 0.5 s were read");
    json_t *report = json_parse(run.out);
    cr_expect_eq(json_number_at(report, "total"), 730);
    cr_expect(json_is_false(json_at(report, "recording/complete")));
}

Test(damage, unknown_tags_and_trailing_fields_are_skipped)
{
    SCOPED(profile_free_scoped)
    struct profile *profile = LOAD_RECORDS(HEADER "\x63\x02\xff\xff" PROCESS_AND_THREAD
                                                  "\x0f\x07\x01\x08\xc0\x84\x3d\x2a\x2a" END);
    cr_expect(profile->complete);
    cr_expect_eq(wall_of(profile), MILLISECOND);
    cr_expect_eq(profile->processes.items[0].pid, 7);
}

Test(damage, a_span_with_an_undefined_stack_ends_the_reading)
{
    SCOPED(profile_free_scoped)
    struct profile *profile = LOAD_RECORDS(HEADER PROCESS_AND_THREAD SPAN_OF_1_MS
                                           "\x0f\x03\x01\x02\x02" SPAN_OF_1_MS END);
    cr_expect_eq(wall_of(profile), MILLISECOND);
    cr_assert_eq(profile->losses.count, 1);
    expect_contains(profile->losses.items[0].cause, "malformed");
}

Test(damage, texts_are_cleaned_again)
{
    SCOPED(profile_free_scoped)
    struct profile *profile = LOAD_RECORDS(HEADER PROCESS_AND_THREAD SPAN_OF_1_MS
                                           "\x02\x06\x05\x1b[2J\xe9\x0d\x03\x01\x00\x01" END);
    cr_expect_str_eq(profile_text(profile, profile->threads.items[0].name), "\\x1B[2Jé");
}

Test(damage, a_small_file_cannot_ask_for_memory_past_the_limit)
{
    static const char start[] = HEADER PROCESS_AND_THREAD;
    size_t size = 3 << 20;
    uint8_t *records = test_keep(xcalloc(size, 1));
    memcpy(records, start, sizeof start - 1);
    /* Half a million threads, each with a serial of its own. */
    for (size_t at = sizeof start - 1, serial = 0; at + 6 <= size; at += 6, serial++) {
        uint8_t thread[] = {0x0c,
                            4,
                            1,
                            (uint8_t)(serial | 0x80),
                            (uint8_t)(serial >> 7 | 0x80),
                            (uint8_t)(serial >> 14)};
        memcpy(records + at, thread, sizeof thread);
    }
    SCOPED_FD int fd = fuzz_recording_wrap(records, size);
    struct error error;
    struct profile_filter filter = {.max_memory = 64 << 20};
    cr_assert_null(profile_load_inputs(&(struct profile_input){fd, "x"}, 1, &filter, &error));
    expect_contains(error.cause, "more memory than the limit of 64M");
    cr_expect(error.is_limit);
}

Test(damage, stacks_have_a_greatest_depth)
{
    struct draft draft = draft_open("deep.rbsample", SAMPLE_START);
    stack_id stack = 0;
    for (unsigned depth = 1; depth <= 131073; depth++) {
        stack = draft_call(&draft, stack, "again", "a.rb", 1);
        if (depth >= 131072)
            draft_spans(&draft, 1, (struct profile_span){.stack = stack});
    }
    SCOPED(profile_free_scoped) struct profile *profile = sample_load(draft_finish(&draft), NULL);
    cr_expect_eq(wall_of(profile), MILLISECOND);
    cr_expect_not(profile->complete);
}

Test(damage, a_full_disk_keeps_the_blocks_before_it)
{
    struct draft draft = draft_open("full.rbsample", SAMPLE_START);
    draft_spans(&draft, 5, (struct profile_span){0});
    draft_flush(&draft);
    SCOPED_FD int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    cr_assert_eq(dup2(full, draft.fd), draft.fd);
    draft_spans(&draft, 5, (struct profile_span){0});
    struct error error;
    cr_expect_not(profile_writer_finish(draft.writer, &error));
    expect_contains(error.cause, "full.rbsample: No space left");
    profile_writer_free(draft.writer);
    SCOPED(profile_free_scoped) struct profile *profile = sample_load(draft.path, NULL);
    cr_expect_eq(wall_of(profile), 5 * MILLISECOND);
}

Test(damage, the_fuzzing_corpus_replays)
{
    glob_t found;
    cr_assert_eq(glob(SOURCE_DIR "/tests/fuzz/corpus/recording/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        size_t size;
        const uint8_t *bytes = bytes_read(found.gl_pathv[i], &size);
        cr_expect_eq(LLVMFuzzerTestOneInput(bytes, size), 0);
    }
    globfree(&found);
}
