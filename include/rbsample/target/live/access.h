/* What the kernel's rules allow us to do to another process. */
#pragma once

#include "rbsample/base/error.h"

#include <sys/types.h>

struct proc_access {
    bool privileged; /* we have CAP_SYS_PTRACE */
    bool same_user;
    bool dumpable;
    bool may_send_sigio; /* which is how a watchpoint signals its thread */
    int yama_scope;      /* -1 without Yama */
    pid_t tracer;        /* zero when it has none */
    uid_t owner;
};

/* These are about our own process. */
bool proc_in_container(void);
bool proc_has_capability(int capability);
/* Whether Yama keeps us out even of the processes that we start. */
bool proc_yama_bars_children(void);

void proc_access_read(pid_t pid, struct proc_access *access);
/* Whether a rule keeps us out now, rather than an exec or an exit. */
bool proc_access_is_denied(pid_t pid);
/* Names the rule that keeps us out of the process, and its remedy. Returns false. */
bool proc_access_explain(pid_t pid, struct error *error);
/* Fails with what profiles will lack, if the kernel's procfs leaves something out. */
bool proc_access_check_kernel(struct error *error);
