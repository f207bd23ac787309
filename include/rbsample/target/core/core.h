/* A core file as a process that never moves. The file is untrusted, and is read only as needed. */
#pragma once

#include "rbsample/target/process.h"

/*
 * `root` is the folder that the process's "/" is now, or NULL for our own. A file that it had
 * mapped is used only if it is the same build as the one that the core describes.
 */
struct process *core_process_open(const char *path, const char *root, struct error *error);

/* The rest are for a process from core_process_open. */

struct core_crash {
    int signal; /* zero for a core that was taken from a process that ran on, as by gcore */
    pid_t tid;
    struct registers registers;
};

struct core_crash core_crash(const struct process *process);
/* Has the crashed thread shown as it was when a signal came, and not in that signal's handler. */
void core_set_fault(struct process *process, int signal, const struct registers *registers);
/* As much of that thread's stack as is worth having, from its stack pointer up. The caller frees.
 */
uint8_t *core_crash_stack(struct process *process, size_t *size);
/* Whether part of the file is lost. */
bool core_is_cut(const struct process *process);
/* The kernel's id for each thread in turn, and then zero. */
pid_t core_thread_id(const struct process *process, size_t index);
/* Takes the next thing to say about the core or the files that it names, if there is one. */
bool core_next_warning(struct process *process, struct error *warning);
