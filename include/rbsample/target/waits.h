/* What a blocked task waits on, outside its process: a peer, a file, a lock or a child. */
#pragma once

#include "rbsample/base/vec.h"
#include "rbsample/target/tasks.h"

/* More of one call's descriptors than this are not listed. */
enum {
    WAIT_LIMIT = 256,
    WAIT_SPARING_LIMIT = 8
};

/* These numbers are stored in recordings. */
enum wait_kind {
    WAIT_OTHER,
    WAIT_TCP,
    WAIT_UDP,
    WAIT_UNIX,
    WAIT_LISTENER, /* its `peer` is its own address */
    WAIT_SOCKET,   /* of another or an unknown kind */
    WAIT_FILE,
    WAIT_PIPE,
    WAIT_LOCK,
    WAIT_CHILD,
    WAIT_POOL, /* of connections, which Ruby's stack tells of and the kernel does not */
    WAIT_KIND_COUNT
};

/* Its texts are clean, and last until the next call. */
struct wait {
    enum wait_kind kind;
    int fd;              /* or -1 */
    const char *peer;    /* an address, a path, or the kernel's name such as "pipe:[4242]" */
    pid_t pid;           /* the child, the lock's holder or who has the other end; or zero */
    const char *command; /* of that process, or NULL */
    nanoseconds seen_at; /* since when the descriptor is known to have been this; or zero */
};

typedef VEC(struct wait) wait_list;

/* In place of a child's id: the one that the task started last. */
enum {
    WAIT_NEWEST_CHILD = INT32_MIN
};

/* A back end embeds this, and finds itself with CONTAINER_OF. */
struct waits {
    /* These append. The first finds nothing unless the task is still blocked with this `sp`. */
    void (*of_task)(struct waits *waits, const struct task *task, uint64_t sp, wait_list *found);
    /*
     * The same for a call that it was in a moment ago, and `copy`, what was copied of its memory
     * then. False for a call that waits on nothing of these kinds.
     */
    bool (*of_call)(struct waits *waits, const struct task *task, const struct system_call *call,
                    struct memory *copy, wait_list *found);
    void (*of_descriptor)(struct waits *waits, int fd, wait_list *found);
    /* The child with this id in the process's own pid namespace; or with zero, the task's own. */
    void (*of_children)(struct waits *waits, const struct task *task, pid_t inner_pid,
                        wait_list *found);
    /* How long ago the task was last on a CPU. False if the kernel does not tell. */
    bool (*blocked_for)(struct waits *waits, const struct task *task, nanoseconds *time);
    void (*free)(struct waits *waits);

    bool has_put_off; /* a slow lookup, so asking again later may tell more; the caller clears it */
};

enum wait_effort {
    WAIT_THOROUGH,
    WAIT_SPARING, /* for every tick: what is slow to find out is cached, or left unknown */
};
