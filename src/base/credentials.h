/* Lending one thread another user's credentials for file access. */
#pragma once

#include "rbsample/base/rights.h"

#include <linux/capability.h>

struct capability_sets {
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

/* What the thread had before. A zeroed one has nothing to restore. */
struct credentials {
    bool has_capabilities;
    bool has_gid;
    bool has_groups;
    bool has_uid;
    struct capability_sets capabilities;
    group_list groups;
    int dumpable;
};

/* Whether the kernel now judges this thread as that user. Restore in either case. */
bool credentials_assume(struct credentials *saved, const struct rights *user);
/* Keeps errno. */
void credentials_restore(struct credentials *saved);
