/* The VM's Ractors and threads, read while they run. */
#pragma once

#include "rbsample/ruby/gc.h"

#include <sys/types.h>

/* Threads past this many in one Ractor, and Ractors past it, are left out. */
enum {
    RUBY_THREAD_LIMIT = 20000
};

typedef VEC(remote_addr) address_list;

/* A circular list's members. The signature is its ends and count when it was last walked. */
struct ruby_list {
    address_list members;
    uint64_t signature[3];
};

struct ruby_ractor {
    remote_addr address;
    remote_addr gvl_holder; /* a thread, or zero */
    struct ruby_list threads;
    struct ruby_list gvl_queue;
};

/* A zeroed one is empty. Lists are walked again only when their heads change. */
struct ruby_world {
    VEC(struct ruby_ractor) ractors;
    remote_addr main_thread;
    remote_addr collecting_ractor; /* the one that runs GC, if GC runs */
    bool threads_changed;          /* since the update before */

    struct ruby_list ractor_list;
    VEC(uint8_t) bytes;
    VEC(struct memory_range) ranges;
    address_list walked;
};

enum ruby_thread_status {
    THREAD_RUNNABLE,
    THREAD_STOPPED,
    THREAD_STOPPED_FOREVER,
    THREAD_KILLED
};

struct ruby_thread {
    remote_addr address;
    remote_addr self; /* the Thread; tells it from a later thread at the same address */
    remote_addr ec;
    remote_addr native; /* changes with its native thread; zero for a parked M:N thread */
    remote_addr name;
    remote_addr locking_mutex;
    remote_addr joiners;
    enum ruby_thread_status status;
    bool released_gvl;
    bool awaits_io; /* through the M:N scheduler */
    int awaited_fd; /* for that; or -1 */
};

/* The ids, in the target's pid namespace, that a thread's native thread may have. */
struct ruby_native_thread {
    pid_t tids[2]; /* the likelier first; zero for none */
    bool shared;   /* it runs other Ruby threads too */
};

/* One read of memory in the steady state. On failure the world stays as it was. */
bool ruby_world_update(struct ruby_vm *vm, struct ruby_world *world);
void ruby_world_free(struct ruby_world *world);
/* The thread that holds a Ractor's GVL at this moment, or zero. */
remote_addr ruby_ractor_gvl_holder(struct ruby_vm *vm, remote_addr ractor);

bool ruby_thread_read(struct ruby_vm *vm, remote_addr address, struct ruby_thread *thread);
bool ruby_thread_native(struct ruby_vm *vm, const struct ruby_thread *thread,
                        struct ruby_native_thread *native);

/* Clean text that the caller frees, or NULL for none. */
char *ruby_thread_name(struct ruby_vm *vm, const struct ruby_thread *thread);

/* The thread that holds the Mutex or Monitor that this one waits for, or zero. */
remote_addr ruby_thread_lock_holder(struct ruby_vm *vm, const struct ruby_thread *thread);
/* Appends the threads that wait in `join` for this one. */
void ruby_thread_joiners(struct ruby_vm *vm, const struct ruby_thread *thread,
                         address_list *joiners);
