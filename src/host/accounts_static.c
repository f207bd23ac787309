/*
 * Looking a user up from the static binary. Its own C library would load the system's NSS modules,
 * which crash beside another version of glibc, so the system's programs are asked instead.
 */
#include "accounts.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/file.h"

#include <pwd.h>
#include <stdio.h>

enum {
    ANSWER_LIMIT = 1 << 20
};

static FILE *ask(const char *program, uid_t uid)
{
    SCOPED_FREE char *command = xasprintf("PATH=/usr/bin:/bin; %s %u 2>/dev/null", program, uid);
    /* NOLINTNEXTLINE(cert-env33-c): all that varies in the command is a number. */
    return popen(command, "re");
}

DEFINE_SCOPED(FILE, pclose)

char *account_home(const struct host_user *user)
{
    SCOPED(pclose_scoped) FILE *answer = ask("getent passwd", user->uid);
    const struct passwd *entry = answer ? fgetpwent(answer) : NULL;
    return entry ? xstrdup(entry->pw_dir) : NULL;
}

group_list account_groups(const struct host_user *user)
{
    SCOPED(pclose_scoped) FILE *answer = ask("id -G", user->uid);
    SCOPED_FREE char *text = answer ? file_read_all(fileno(answer), ANSWER_LIMIT, NULL) : NULL;
    group_list groups = {0};
    vec_push(&groups, user->gid);
    for (char *next = text, *end; next; next = end) {
        gid_t gid = (gid_t)strtoul(next, &end, 10);
        if (end == next)
            break;
        if (gid != user->gid)
            vec_push(&groups, gid);
    }
    return groups;
}
