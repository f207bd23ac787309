/* Looking a user up through the C library. */
#include "accounts.h"
#include "rbsample/base/alloc.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>

char *account_home(const struct host_user *user)
{
    const struct passwd *entry = getpwuid(user->uid);
    return entry ? xstrdup(entry->pw_dir) : NULL;
}

group_list account_groups(const struct host_user *user)
{
    group_list groups = {0};
    int count = NGROUPS_MAX;
    vec_reserve(&groups, NGROUPS_MAX);
    if (user->name && getgrouplist(user->name, user->gid, groups.items, &count) > 0)
        groups.count = (size_t)count;
    else
        vec_push(&groups, user->gid);
    return groups;
}
