/* The registers of a stopped thread. */
#pragma once

#include "rbsample/target/ptrace/tracer.h"

/* Reads the stopped thread's registers, and undoes an EINTR that the stop itself caused. */
bool ptrace_stop_read_registers(struct ptrace_stop *stop);
