/* What a live process's tasks wait on, from the system calls that they are in. */
#pragma once

#include "rbsample/target/process.h"

/* The process and its descriptors must outlive the result. `pidfd` may be -1. */
struct waits *live_waits_new(struct process *process, int directory, int pidfd,
                             enum wait_effort effort);
