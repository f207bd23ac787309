/* Opening a file that someone else has named, with no more rights than they have. */
#pragma once

#include "rbsample/base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

typedef VEC(gid_t) group_list;

/* Whose permissions count. Zeroed rights give the least. */
enum rights_holder {
    RIGHTS_OF_EVERYONE, /* only what the mode of the file, and of each folder above, opens to all */
    RIGHTS_OF_USER,
    RIGHTS_OF_SELF,
};

struct rights {
    enum rights_holder holder;
    bool has_root; /* otherwise paths start at our own root */
    int root;      /* the folder that "/" means, which neither a link nor ".." leaves */

    /* These are for RIGHTS_OF_USER. */
    uid_t uid;
    gid_t gid;
    group_list groups;
    bool reads_all; /* the user has CAP_DAC_OVERRIDE or CAP_DAC_READ_SEARCH */
};

/*
 * Opens a regular file for reading, or gives -1 with errno set: to EACCES if the rights fall short,
 * to EWOULDBLOCK if someone holds a lease, and to EINVAL for a device, a FIFO or a file that the
 * kernel makes up. Becoming another user takes CAP_SETUID and CAP_SETGID; without them, everyone's
 * rights are used. Other threads are not affected.
 */
int rights_open(const struct rights *rights, const char *path);

/* Whether we can read other users' private files, as root or by a capability. */
bool rights_are_privileged(void);
/* Whether a set of capabilities, as the kernel's bits, lets its holder read any file. */
bool rights_capabilities_read_all(unsigned long long capabilities);

/* Closes the root and frees the groups. */
void rights_free(struct rights *rights);
