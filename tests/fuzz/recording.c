/* Feeding any bytes to the recording reader, and what it makes of them to every writer. */
#include "fuzz/recording.h"
#include "rbsample/base/file.h"
#include "rbsample/report/report.h"
#include "rbsample/report/requests.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>
#include <zlib.h>

static const char preamble[12] = "RBSAMPLE\1\0\0";

static int memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, bytes, size))
        abort();
    return fd;
}

/* Follows docs/recording-format.md rather than calling the writer, and so checks that page too. */
int fuzz_recording_wrap(const uint8_t *records, size_t size)
{
    enum {
        CHECKSUM_AT = sizeof preamble,
        SIZES_AT = CHECKSUM_AT + 8,
        DATA_AT = SIZES_AT + 8
    };
    uLongf stored = compressBound(size);
    SCOPED_FREE uint8_t *file = xcalloc(DATA_AT + stored, 1);
    if (compress2(file + DATA_AT, &stored, records, size, Z_BEST_SPEED) != Z_OK)
        abort();
    uint32_t sizes[] = {htole32((uint32_t)stored), htole32((uint32_t)size)};
    memcpy(file, preamble, sizeof preamble);
    memcpy(file + SIZES_AT, sizes, sizeof sizes);
    uint64_t checksum = htole64(XXH3_64bits_withSeed(file + SIZES_AT, sizeof sizes + stored, 0));
    memcpy(file + CHECKSUM_AT, &checksum, sizeof checksum);
    return memory_file(file, DATA_AT + stored);
}

static char *no_command(const struct run_opener *opener, const struct profile *profile,
                        const struct profile_run *run)
{
    (void)opener;
    return xstrdup(profile_text(profile, run->label));
}

static void write_every_format(const struct profile *profile, struct report_options options)
{
    SCOPED_FD int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct error error;
    options.has_measure &= profile_has_measure(profile, options.measure, &error);
    for (const struct report_format *format = report_formats; format->name; format++) {
        if (!report_write(profile, format, &options, nowhere, "nowhere", &error) && !error.is_limit)
            abort();
    }
    struct requests_options requests = {options.has_key ? REQUESTS_JSON : REQUESTS_TEXT,
                                        .compares = true,
                                        .opener = &(struct run_opener){no_command}};
    if (!report_write_requests(profile, &requests, nowhere, &error) ||
        !report_write_summary(profile, nowhere, true, &error))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool whole = size >= 8 && memcmp(data, preamble, 8) == 0;
    SCOPED_FD int fd = whole ? memory_file(data, size) : fuzz_recording_wrap(data, size);
    /* The size picks the options, so that the fuzzer varies them too. */
    struct profile_filter filter = {0};
    if (size % 4 == 0)
        filter = (struct profile_filter){"*n*", .from = MILLISECOND / 2, .to = SECOND,
                                         .has_native = true, .native = NATIVE_NONE};
    filter.app = filter.no_idle = size % 5 == 0;
    struct report_options options = {
        .has_measure = size % 3 == 0,
        .measure = (enum profile_measure)(size % MEASURE_COUNT),
        .has_key = size % 7 < 3,
        .key = (enum profile_key)(size / 7 % KEY_COUNT),
        .method = size % 11 == 0 ? "<main>" : NULL,
    };
    struct profile_input input = {fd, "input"};
    struct error error;
    SCOPED(profile_free_scoped)
    struct profile *profile =
        profile_load_inputs((struct profile_input[]){input, input}, 1 + size % 2, &filter, &error);
    if (profile)
        write_every_format(profile, options);
    return 0;
}
