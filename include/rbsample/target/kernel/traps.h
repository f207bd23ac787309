/*
 * Watchpoints that are aimed anew as they are hit, with nothing stopped and nothing traced.
 *
 * The eBPF program cannot aim a watchpoint, and a thread on another CPU would come too late. So
 * each CPU has an aimer: a real-time thread that the program wakes there, and that so runs before
 * the target's next instruction. The target stays runnable, and goes on at once if no aimer comes.
 */
#pragma once

#include "rbsample/target/kernel/process.h"

#include <pthread.h>

enum {
    TRAP_MOST_ADDRESSES = 24
};

struct kernel_aimers;

/*
 * It is called on an aimer, which keeps the target off its CPU meanwhile, and so must not wait. It
 * is passed over if `lock` is taken. Whoever else uses the program holds that, and kernel_request
 * lets go of it while it sleeps.
 */
struct trap_handler {
    void (*handle)(struct trap_handler *handler, nanoseconds sample_time);
    pthread_mutex_t lock;
};

/* NULL without real-time priority. The threads have the caller's signal mask. */
struct kernel_aimers *kernel_aimers_start(struct kernel_program *program,
                                          struct trap_handler *handler);
/* Do so before freeing the program, or a process that has traps. It takes NULL. */
void kernel_aimers_stop(struct kernel_aimers *aimers);
/* Whether one can preempt the process wherever it runs. It takes NULL, and sets errno. */
bool kernel_aimers_cover(const struct kernel_aimers *aimers, pid_t pid);

/* Gives every thread all its watchpoints, switched off. It fails as kernel_watch_start does. */
bool kernel_traps_start(struct kernel_process *process);
void kernel_traps_stop(struct kernel_process *process);

/*
 * Has a trap sample one random hit in each block of them, and call the handler. The sample has only
 * registers and the top of the machine stack. An address of zero switches the trap off.
 */
void kernel_trap_count(struct kernel_process *process, size_t trap, remote_addr address,
                       bool is_instruction);
/* For all the traps that count, from their next blocks on. It starts as one. */
void kernel_traps_set_block(struct kernel_process *process, uint64_t block);

/*
 * Has a trap sample the first write to each of these words in turn, each the second of a slot, with
 * the slot and the thread's Ruby stack. It ends early at a slot that is free.
 */
void kernel_trap_follow(struct kernel_process *process, size_t trap, const remote_addr *addresses,
                        size_t count);
/* Whether those writes call the handler too. */
void kernel_traps_attend(struct kernel_process *process, bool is_attended);

/* The oldest sample of a trap that has been drained, or NULL. The caller releases it. */
struct kernel_sample *kernel_traps_next(struct kernel_process *process);
/* How long the program and the aimers have kept its threads from running, since last asked. */
nanoseconds kernel_traps_take_cost(struct kernel_process *process);
