/*
 * Lending one thread another user's credentials for file access. Linux keeps credentials for each
 * thread, but glibc's setgroups changes them all, so the system call is made directly. Only the
 * file-system ids change, which gives that user no right to signal or trace us.
 */
#include "credentials.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    READING_CAPABILITIES = 1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH
};

/* `call` is SYS_capget or SYS_capset, for which glibc declares no function. */
static bool transfer_capabilities(long call, struct capability_sets *sets)
{
    struct __user_cap_header_struct this_thread = {.version = _LINUX_CAPABILITY_VERSION_3};
    return syscall(call, &this_thread, sets->words) == 0;
}

bool rights_capabilities_read_all(unsigned long long capabilities)
{
    return (capabilities & READING_CAPABILITIES) != 0;
}

bool rights_are_privileged(void)
{
    struct capability_sets own = {0};
    return geteuid() == 0 || !transfer_capabilities(SYS_capget, &own) ||
           rights_capabilities_read_all(own.words[0].effective);
}

static bool set_groups(const group_list *groups)
{
    return syscall(SYS_setgroups, groups->count, groups->items) == 0;
}

/* These calls report no failure. Each gives the id from before, so a second one tells.
 * gVisor has neither. */
static bool set_uid(uid_t uid)
{
    (void)setfsuid(uid);
    return (uid_t)setfsuid(uid) == uid;
}

static bool set_gid(gid_t gid)
{
    (void)setfsgid(gid);
    return (gid_t)setfsgid(gid) == gid;
}

static bool assume_groups(struct credentials *saved, const struct rights *user)
{
    int count = getgroups(0, NULL);
    if (count < 0)
        return false;
    vec_reserve(&saved->groups, (size_t)count + 1);
    saved->groups.count = (size_t)count;
    saved->has_groups = getgroups(count, saved->groups.items) == count && set_groups(&user->groups);
    saved->has_gid = saved->has_groups && set_gid(user->gid);
    return saved->has_gid;
}

bool credentials_assume(struct credentials *saved, const struct rights *user)
{
    *saved = (struct credentials){.dumpable = prctl(PR_GET_DUMPABLE)};
    if (!transfer_capabilities(SYS_capget, &saved->capabilities))
        return false;
    /* An ordinary user cannot change groups, and has nothing to hide from their own processes. */
    bool is_us = user->uid == geteuid();
    if (!assume_groups(saved, user) && !is_us)
        return false;
    saved->has_uid = !is_us && set_uid(user->uid);
    if (!is_us && !saved->has_uid)
        return false;

    struct capability_sets lesser = saved->capabilities;
    if (!lesser.words[0].effective && !lesser.words[1].effective)
        return true;
    lesser.words[0].effective &= user->reads_all ? READING_CAPABILITIES : 0;
    lesser.words[1].effective = 0;
    saved->has_capabilities = transfer_capabilities(SYS_capset, &lesser);
    return saved->has_capabilities;
}

static bool restore_capabilities(struct credentials *saved)
{
    return !saved->has_capabilities || transfer_capabilities(SYS_capset, &saved->capabilities);
}

void credentials_restore(struct credentials *saved)
{
    int cause = errno;
    /* The ids need the capabilities back first, and going back to uid 0 then alters those. */
    if (!restore_capabilities(saved) || (saved->has_uid && !set_uid(geteuid())) ||
        (saved->has_gid && !set_gid(getegid())) ||
        (saved->has_groups && !set_groups(&saved->groups)) || !restore_capabilities(saved))
        abort(); /* going on would create our files as someone else */
    /* A change of ids makes the process undumpable, which would cost it its core dump. */
    if (saved->dumpable == 1)
        prctl(PR_SET_DUMPABLE, 1);
    vec_free(&saved->groups);
    errno = cause;
}
