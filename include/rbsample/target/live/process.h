/* A process that is running on this machine, read through procfs and process_vm_readv. */
#pragma once

#include "rbsample/target/process.h"

/* The error explains a missing process or a missing permission. */
struct process *live_process_open(pid_t pid, struct error *error);

/* Each task takes two descriptors. Sets their soft limit as near as it can, and gives the old. */
uint64_t live_set_descriptor_limit(uint64_t wanted);
