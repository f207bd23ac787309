/* What the files that find out about a live process's waits share. */
#pragma once

#include "blocked_time.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/strings.h"
#include "rbsample/base/text.h"
#include "rbsample/target/live/procfs.h"
#include "rbsample/target/process.h"

/* A socket or a pipe that has been looked up. */
struct known_inode {
    uint64_t inode;
    struct wait wait;
};

struct child_id {
    pid_t pid;
    pid_t inner_pid; /* in the pid namespace of its parent */
};

struct pipe_end {
    struct pipe_key {
        uint64_t inode;
        uint64_t is_written;
    } key;
    pid_t child;
};

struct listed_socket {
    uint64_t inode;
    const char *line;
    size_t table;
};

/*
 * The lists that procfs has of the whole process or machine. Thousands of threads may each need
 * them, so a thorough reader reads each once. A sparing one lasts, and reads them for each call.
 */
struct listings {
    bool has_children;
    pid_list children;
    TABLE(struct child_id) child_ids;
    size_t children_searched; /* for `pipe_ends` */
    TABLE(struct pipe_end) pipe_ends;
    char *locks;
    VEC(char *) socket_tables; /* the texts of those that have been read */
    TABLE(struct listed_socket) sockets;
};

struct live_waits {
    struct waits shown;
    struct memory *memory;
    pid_t pid;
    size_t namespace_count; /* of those in which it has an id, from ours inward; zero until read */
    int directory;          /* /proc/PID */
    enum wait_effort effort;
    nanoseconds paid_off_at; /* when the time that slow work took has been earned */
    bool has_compared_classes;
    int pidfd; /* -1 if its sockets cannot be borrowed */
    struct strings texts;
    TABLE(struct known_inode) known;
    struct listings listings;
    struct cpu_clocks clocks;
    int last_epoll;
    VEC(int) last_epoll_members;
};

/* Keeps a clean copy. */
static inline const char *waits_keep(struct live_waits *waits, const char *bytes, size_t length)
{
    SCOPED_FREE char *clean = text_clean_name(bytes, length);
    return strings_keep(&waits->texts, clean);
}

/*
 * Slow work gets 2% of a sparing reader's time, and may run up to 10 ms ahead of that. This gives
 * when it began, or zero if it must be put off.
 */
static inline nanoseconds waits_begin_slow_work(struct live_waits *waits)
{
    nanoseconds now = clock_now();
    if (waits->effort == WAIT_THOROUGH || waits->paid_off_at <= now + 500 * MILLISECOND)
        return now;
    waits->shown.has_put_off = true;
    return 0;
}

static inline void waits_end_slow_work(struct live_waits *waits, nanoseconds began)
{
    nanoseconds from = waits->paid_off_at > began ? waits->paid_off_at : began;
    waits->paid_off_at = from + 50 * (clock_now() - began);
}
