/* The process that notices signals sent to the whole group. */
#include "rbsample/host/witness.h"

#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ANSWER_TIMEOUT_MS = 500
};

static _Noreturn void answer(int socket)
{
    close(STDERR_FILENO);
    for (uint8_t signal; recv(socket, &signal, 1, 0) == 1;) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, signal);
        uint8_t seen = sigtimedwait(&only, NULL, &(struct timespec){0}) == signal;
        send(socket, &seen, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(struct witness *witness)
{
    if (companion_fork(&witness->process, "signal-witness") && !witness->process.pid)
        answer(witness->process.socket);
}

bool witness_saw(const struct witness *witness, int signal)
{
    uint8_t byte;
    int socket = witness->process.socket;
    if (!witness->process.pid)
        return false;
    /* An answer that came too late for its question must not be taken for this one's. */
    while (recv(socket, &byte, 1, MSG_DONTWAIT) == 1)
        continue;
    byte = (uint8_t)signal;
    struct pollfd reply = {.fd = socket, .events = POLLIN};
    return send(socket, &byte, 1, MSG_NOSIGNAL) == 1 && poll(&reply, 1, ANSWER_TIMEOUT_MS) == 1 &&
           recv(socket, &byte, 1, 0) == 1 && byte;
}

void witness_stop(struct witness *witness)
{
    companion_stop(&witness->process);
}
