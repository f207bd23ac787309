/*
 * The eBPF program that copies stacks, and the ring that it writes to. Nothing is pinned, so all of
 * it goes when our descriptors do, however we end.
 */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/error.h"

/* One thread at a time may use it, along with the processes that are opened on it. */
struct kernel_program;

/* The error says what is missing, and what would allow it. */
struct kernel_program *kernel_program_load(struct error *error);
void kernel_program_free(struct kernel_program *program);

/* Moves what is in the ring to the queues of the processes. It makes no system call. */
void kernel_program_drain(struct kernel_program *program);
/* Sleeps until a monotonic time, or until the program asks to be drained. */
void kernel_program_wait(struct kernel_program *program, nanoseconds time);
/* Ends that sleep, or the next. Any thread may call it. */
void kernel_program_interrupt(struct kernel_program *program);
/* How many samples have found the ring full. */
uint64_t kernel_program_overflows(const struct kernel_program *program);
/* How long it has run, all of it in the targets' threads. */
nanoseconds kernel_program_spent(const struct kernel_program *program);
