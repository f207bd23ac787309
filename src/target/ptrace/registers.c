/* Fetching and storing the registers of a stopped thread. Its architecture interprets them. */
#include "registers.h"
#include "rbsample/arch/arch.h"
#include "syscalls.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

bool ptrace_stop_read_registers(struct ptrace_stop *stop)
{
    const struct arch *arch = arch_host();
    struct register_set set;
    struct iovec bytes = {&set, arch->register_set_size};
    if (ptrace(PTRACE_GETREGSET, stop->tid, (long)NT_PRSTATUS, &bytes) != 0)
        return false;
    /* A thread that has gone on to run a 32-bit program has a smaller set. None of it is known. */
    if (bytes.iov_len != arch->register_set_size)
        return true;
    arch->read_registers(&set, &stop->registers);

    struct system_call call = system_call_of(stop->tid, &set);
    if (system_call_needs_restart(&call) && !call.lacks_first_argument) {
        arch->restart_system_call(&set);
        ptrace(PTRACE_SETREGSET, stop->tid, (long)NT_PRSTATUS, &bytes);
    }
    stop->cut_call = system_call_was_cut_short(stop->tid, &call);
    return true;
}
