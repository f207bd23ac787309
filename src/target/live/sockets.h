/* Who is at the other end of a process's socket. */
#pragma once

#include "waits.h"

#include <sys/socket.h>

/* Fills in `wait`, whose `fd` is set. False if that could not be done now. */
bool socket_describe(struct live_waits *waits, uint64_t inode, struct wait *wait);
/* As "10.0.0.5:5432", "[::1]:80", "/run/db.sock" or "@abstract". NULL if it has no name. */
const char *socket_address_text(struct live_waits *waits, const struct sockaddr_storage *address,
                                size_t size);
