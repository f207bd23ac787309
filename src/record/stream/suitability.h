/*
 * Whether a process suits the stream. It does not if:
 * - its threads leave their CPUs so often, or have such deep stacks, that the copies cost too much;
 * - its threads are short-lived, since the kernel starts each one's timer from zero, and would so
 *   always miss the same part of their work;
 * - it collects so often that code or requests are often freed before they are named;
 * - it has M:N threads, which wait without the kernel knowing.
 *
 * This makes no system call, so that tests can drive it.
 */
#pragma once

#include "rbsample/base/clock.h"

#include <stdbool.h>

/* A zeroed one is ready. */
struct suitability {
    nanoseconds switch_debt; /* these three are the times by which they will have been paid off */
    nanoseconds thread_debt;
    nanoseconds loss_debt;
    nanoseconds switches_noted_at;
    nanoseconds retry_at;
    nanoseconds back_off;
};

/* `interval` is the time between ticks that would be taken instead. */
void suitability_note_switches(struct suitability *self, nanoseconds now, uint64_t count,
                               nanoseconds interval);
void suitability_note_thread_end(struct suitability *self, nanoseconds now);
void suitability_note_losses(struct suitability *self, nanoseconds now, uint64_t count,
                             nanoseconds interval);
/* For any other reason to leave the stream. Each refusal soon after another lasts twice as long. */
void suitability_refuse(struct suitability *self, nanoseconds now);

bool suitability_holds(const struct suitability *self, nanoseconds now);
