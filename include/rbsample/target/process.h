/*
 * A process to be read, as far as its next exec. Nothing that reads Ruby or unwinds a stack knows
 * what is behind it. Its memory and its map may be read from any thread.
 */
#pragma once

#include "rbsample/base/memory.h"
#include "rbsample/target/waits.h"

enum process_liveness {
    PROCESS_ALIVE,
    PROCESS_GONE,      /* it exited or called exec */
    PROCESS_FORBIDDEN, /* it may no longer be read */
};

/* A back end embeds this, and finds itself with CONTAINER_OF. */
struct process {
    const struct process_methods *methods;
    pid_t pid;
    struct memory memory;
    struct address_space space;
};

/* Each is described at the function below that calls it. */
struct process_methods {
    bool (*is_gone)(const struct process *process);
    enum process_liveness (*liveness)(const struct process *process, remote_addr probe);
    char *(*title)(const struct process *process);
    uint64_t (*resident)(const struct process *process);
    struct tasks *(*open_tasks)(const struct process *process);
    struct waits *(*open_waits)(struct process *process, enum wait_effort effort);
    int (*fatal_signal)(const struct process *process);
    void (*close)(struct process *process);
};

/* Cheap enough for every tick. */
static inline bool process_is_gone(const struct process *process)
{
    return process->methods->is_gone(process);
}

/* Why a read has failed. `probe` is an address that stays mapped. */
static inline enum process_liveness process_liveness(const struct process *process,
                                                     remote_addr probe)
{
    return process->methods->liveness(process, probe);
}

/* The command line as `ps` shows it: clean text that the caller frees, or NULL. */
static inline char *process_title(const struct process *process)
{
    return process->methods->title(process);
}

/* In bytes, or zero. */
static inline uint64_t process_resident(const struct process *process)
{
    return process->methods->resident(process);
}

/* The caller frees them, before the process is closed. */
static inline struct tasks *process_open_tasks(const struct process *process)
{
    return process->methods->open_tasks(process);
}

/* The same, or NULL if there is no kernel to ask. */
static inline struct waits *process_open_waits(struct process *process, enum wait_effort effort)
{
    return process->methods->open_waits(process, effort);
}

/* The signal that it died of, once it is gone. Zero for none, and when that cannot be known. */
static inline int process_fatal_signal(const struct process *process)
{
    return process->methods->fatal_signal(process);
}

static inline void process_close(struct process *process)
{
    process->methods->close(process);
}
