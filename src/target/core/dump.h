/* What a core file says of itself: its segments and its notes. */
#pragma once

#include "rbsample/arch/arch.h"

#include <sys/types.h>

/* Part of the process's memory. Only its first `stored` bytes were meant to be in the core. */
struct core_segment {
    remote_addr start;
    remote_addr end;
    uint64_t offset;
    uint64_t stored;
    bool writable;
    bool executable;
};

/* One mapping of a file, from NT_FILE. */
struct core_file_range {
    remote_addr start;
    remote_addr end;
    uint64_t offset;
    char *path;
};

struct core_thread {
    pid_t tid;
    int signal;
    bool has_faulted; /* `registers` are those of the fault, and `set` those of its handler */
    struct registers registers;
    struct register_set set; /* as the core has them */
};

struct core_dump {
    int fd;
    const struct arch *arch;
    pid_t pid;
    char *title;
    remote_addr vdso;
    bool is_from_debugger;
    uint64_t size;
    uint64_t full_size;                /* more, if the file has been cut */
    VEC(struct core_segment) segments; /* these two lowest first */
    VEC(struct core_file_range) ranges;
    VEC(struct core_thread) threads; /* the one that had the fatal signal comes first */
};

/* Free it whatever the outcome. */
bool core_dump_read(struct core_dump *dump, const char *path, struct error *error);
void core_dump_free(struct core_dump *dump);
/* For when ranges have been added. */
void core_dump_sort(struct core_dump *dump);

/* The one that holds an address, or NULL. */
const struct core_segment *core_dump_segment(const struct core_dump *dump, remote_addr address);
const struct core_file_range *core_dump_range(const struct core_dump *dump, remote_addr address);
