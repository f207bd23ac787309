/* A small process that rbsample forks to run beside it, and that ends when rbsample does. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct companion {
    pid_t pid;  /* zero in the companion itself, and when there is none */
    int socket; /* to the other of the two; it reads as closed once that one has ended */
};

/*
 * Returns twice, as fork does, or false with errno set. The companion shows in `ps` as `name`,
 * keeps no descriptor but its socket and standard error, and must end with _exit.
 */
bool companion_fork(struct companion *companion, const char *name);
/* Ends and reaps it, if there is one. */
void companion_stop(struct companion *companion);
