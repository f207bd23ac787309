/*
 * The floor under any sampler that stops its target: seize, interrupt, read the registers, copy
 * some stack and detach, with nothing done with the copy.
 */
#include "rbsample/arch/arch.h"
#include "rbsample/base/clock.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    COPY_SIZE = 16 << 10
};

static volatile sig_atomic_t paused;

static void toggle(int signal)
{
    (void)signal;
    paused = !paused;
}

static bool sample(pid_t tid)
{
    int status;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0 || waitpid(tid, &status, __WALL) != tid)
        return false;

    struct register_set set;
    struct iovec set_bytes = {&set, sizeof set};
    char stack[COPY_SIZE];
    bool copied = ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &set_bytes) == 0;
    if (copied) {
        struct registers registers;
        arch_host()->read_registers(&set, &registers);
        /* The copy is cut short where the stack ends. */
        struct iovec local = {stack, sizeof stack};
        struct iovec remote = {(void *)registers.values[REGISTER_SP], sizeof stack};
        copied = process_vm_readv(tid, &local, 1, &remote, 1, 0) > 0;
    }
    long signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
    return ptrace(PTRACE_DETACH, tid, NULL, signal) == 0 && copied;
}

/* Zero unless the whole text is a number from 1 up. */
static unsigned long positive(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    return *end || number < 0 || number > INT32_MAX ? 0 : (unsigned long)number;
}

int main(int argc, char **argv)
{
    unsigned long rate = argc == 4 ? positive(argv[2]) : 0;
    nanoseconds interval = rate ? SECOND / rate : 0;
    if (!interval || !positive(argv[1]) || !positive(argv[3])) {
        fputs("usage: bare TID HZ SECONDS\nPrints how many samples it took. SIGUSR1 pauses and "
              "resumes it.\n",
              stderr);
        return 2;
    }
    pid_t tid = (pid_t)positive(argv[1]);
    nanoseconds due = clock_now();
    nanoseconds end = due + positive(argv[3]) * SECOND;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = toggle, .sa_flags = SA_RESTART}, NULL);
    prctl(PR_SET_TIMERSLACK, 1UL);

    unsigned long taken = 0;
    for (; due < end; taken++) {
        clock_sleep_until(due);
        if (!paused && !sample(tid)) {
            fprintf(stderr, "bare: cannot sample thread %d: %s\n", tid, strerror(errno));
            return 1;
        }
        due += ((clock_now() - due) / interval + 1) * interval;
    }
    printf("%lu\n", taken);
    return 0;
}
