/* How much CPU we and another process have between us. */
#pragma once

#include <sys/types.h>

/* In CPUs: those that either may run on, or less if a cgroup that holds both has a quota. */
double host_shared_cpus(pid_t pid);
