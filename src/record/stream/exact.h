/* `--exact`: every hold of the GVL, wait for it and pause for GC, from watchpoints on the VM. */
#pragma once

#include "rbsample/record/capture/threads.h"
#include "rbsample/target/kernel/sample.h"

/* Each of the others does nothing when given NULL. */
struct exact *exact_new(struct capture *capture);
void exact_free(struct exact *exact);

/* Call it once the capture's world has been read. It sets the watchpoints, and guards their cost.
 */
void exact_tick(struct exact *exact);
void exact_add(struct exact *exact, struct kernel_sample *write);
/* Tells of what is still going on, as far as now, for the end of a recording. */
void exact_restart(struct exact *exact);
/* The same, and removes the watchpoints until the next tick. */
void exact_hold(struct exact *exact);
