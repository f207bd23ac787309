/* A running program whose stacks the tests copy and unwind. */
#pragma once

#include "../../src/native/unwinder.h"
#include "elf/fixture.h"
#include "rbsample/target/ptrace/tracer.h"

#include <signal.h>

struct subject {
    struct watched watched;
    struct tracer *tracer;
    struct native_unwinder *unwinder;
    struct native_copy copy;
    VEC(uint8_t) bytes;
    native_frame_list frames;
};

enum unwind_method {
    BY_RULES, /* as rbsample does it */
    BY_LIBUNWIND,
};

#define SUBJECT SCOPED(subject_close) struct subject

struct subject subject_open(struct child *child);
void subject_close(struct subject *subject);

/* Copies from the stack pointer to the end of its mapping, or 256 KiB. */
void subject_copy(struct subject *subject, struct registers registers);
/* Stops the main thread, and leaves it stopped and copied. */
struct ptrace_stop subject_pause(struct subject *subject);
/* The same, and lets it go. */
void subject_sample(struct subject *subject);
/* Runs one instruction of a thread that is stopped, and copies it again. */
void subject_step(struct subject *subject);
/* Waits for the main thread to block, and copies it with no stop. */
void subject_copy_blocked(struct subject *subject);
bool subject_unwind(struct subject *subject, enum unwind_method method);
/* The frames' names, outermost first, each followed by a semicolon. */
const char *subject_names(struct subject *subject);
