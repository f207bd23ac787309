/* What the system's user database, be it files, LDAP or another service, says of a user. */
#pragma once

#include "rbsample/host/child.h"

/* The home folder, which the caller frees, or NULL. */
char *account_home(const struct host_user *user);
/* The user's own group comes first, whether or not the database knows them. */
group_list account_groups(const struct host_user *user);
