/* How much more memory this process can take before anything beside it runs short. */
#pragma once

#include <stdint.h>

struct headroom {
    uint64_t bytes;   /* UINT64_MAX if nothing is known */
    char holder[256]; /* what sets the limit: "this machine", or a cgroup by its name */
};

/*
 * The least that is left on the machine and in each cgroup that we are in. A target that shares any
 * of those needs the same memory. `root` is the folder that has proc and sys.
 */
struct headroom headroom_find(const char *root);
