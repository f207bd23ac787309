/* The steps by which CPU time goes from a clock to a sample. */
#pragma once

#include "rbsample/record/capture/threads.h"

/* The kernel may update the clock of a running thread as seldom as this. */
#define KERNEL_TICK (10 * MILLISECOND)

/* Whether it began so lately that it may be gone before its own clock has been read. */
bool capture_is_young(const struct capture *capture, const struct capture_thread *thread);
bool capture_uses_own_clock(const struct capture *capture, const struct capture_thread *thread);

/* How much of a task's unspent time goes to one sample of this length. */
nanoseconds cpu_share(nanoseconds unspent, nanoseconds wall);
/* Charges it out of the process's balance. */
void capture_charge(struct capture *capture, struct event *event, nanoseconds cpu);
/* The same for a sample from the kernel's timer: its period, or a little more or less. */
void capture_charge_period(struct capture *capture, struct event *event, nanoseconds period);
/* Adds an event for the CPU time that no sample of the thread has been charged with. */
void capture_hand_over_cpu(struct capture *capture, struct capture_thread *thread);
