/*
 * Converts made-up recordings of one and ten million samples to Firefox JSON. Fails unless the
 * larger takes under 200 MB, and at most 12 times the CPU time of the smaller.
 *
 * Usage: convert RBSAMPLE
 */
#include "rbsample/base/alloc.h"
#include "rbsample/profile/format/writer.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 8,
    METHODS = 5000,
    STACKS = 200000,
    ROUNDS = 3,
};

#define START (1700000000 * SECOND)

struct cost {
    double seconds;
    double megabytes;
};

/* Knuth's linear congruential generator: every run gets the same recording. */
static uint32_t draw(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}

static void write_stacks(struct profile_writer *writer, uint64_t *seed)
{
    for (stack_id last = 0; last < STACKS;) {
        uint32_t method = draw(seed, METHODS);
        SCOPED_FREE char *name = xasprintf("Model%u#method%u", method / 10, method);
        SCOPED_FREE char *path = xasprintf("/app/models/model%u.rb", method / 10);
        func_id func = profile_writer_func(
            writer, &(struct profile_func_description){FUNC_RUBY, name, path, .line = 1});
        frame_id frame = profile_writer_frame(writer, func, 1 + (line_number)draw(seed, 8), false);
        stack_id stack =
            profile_writer_stack(writer, draw(seed, 5) ? last : draw(seed, last + 1), frame);
        last = stack > last ? stack : last;
    }
}

/* No two samples in a row are alike. One in 50 is a short wait, and so a marker too. */
static bool write_recording(int fd, uint32_t samples)
{
    struct error error;
    struct profile_header header = {.start = START, .interval = MILLISECOND, .rate = 1000};
    struct profile_writer *writer = profile_writer_new(fd, "the recording", &header, &error);
    if (!writer)
        return false;
    uint64_t seed = 1;
    write_stacks(writer, &seed);
    process_id process = profile_writer_process(writer, 1, 1, "3.4.8", START);
    for (uint32_t i = 1; i <= THREADS; i++)
        profile_writer_thread(writer, process, i, (int)i, i == 1, START);
    for (uint32_t i = 0; i < samples; i++) {
        struct profile_span span = {START + i / THREADS * MILLISECOND, .wall = MILLISECOND};
        span.cpu = draw(&seed, MILLISECOND);
        span.stack = 1 + draw(&seed, STACKS);
        span.state = draw(&seed, 50) ? STATE_RUNNING : STATE_IO;
        profile_writer_span(writer, 1 + i % THREADS, &span);
    }
    bool written = profile_writer_finish(writer, &error);
    profile_writer_free(writer);
    return written;
}

/* Lowers `best` to this run's time, and raises it to this run's memory. */
static bool convert(const char *rbsample, int fd, struct cost *best)
{
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    pid_t child = fork();
    if (child == 0) {
        execl(rbsample, rbsample, "report", path, "-f", "firefox", "-o", "/dev/null", NULL);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0)
        return false;
    double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    double megabytes = (double)usage.ru_maxrss * 1024 / 1e6;
    best->seconds = best->seconds > 0 && best->seconds < seconds ? best->seconds : seconds;
    best->megabytes = best->megabytes > megabytes ? best->megabytes : megabytes;
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        (void)fputs("Usage: convert RBSAMPLE\n", stderr);
        return 2;
    }
    SCOPED_FD int small = memfd_create("small", 0);
    SCOPED_FD int large = memfd_create("large", 0);
    struct cost costs[2] = {0};
    bool done = write_recording(small, 1000000) && write_recording(large, 10000000);
    for (int round = 0; done && round < ROUNDS; round++)
        done = convert(argv[1], small, &costs[0]) && convert(argv[1], large, &costs[1]);
    if (!done) {
        (void)fputs("convert: a recording could not be written or converted\n", stderr);
        return 2;
    }
    double ratio = costs[1].seconds / costs[0].seconds;
    printf(" 1 million samples: %.2f s, %.0f MB\n"
           "10 million samples: %.2f s, %.0f MB, %.1f times as long\n",
           costs[0].seconds, costs[0].megabytes, costs[1].seconds, costs[1].megabytes, ratio);
    return costs[1].megabytes < 200 && ratio <= 12 ? 0 : 1;
}
