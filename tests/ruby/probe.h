/* The VM reader, attached to a Ruby that the test has started. */
#pragma once

#include "rbsample/ruby/frame_values.h"
#include "rbsample/target/live/process.h"
#include "support/support.h"

struct probe {
    struct child *child;
    struct process *process;
    struct memory memory; /* the process's own, with its calls counted */
    size_t calls;
    struct ruby_vm *vm;
    struct ruby_stack_copy copy;
    struct ruby_stack stack;
};

/* `layout`, if not NULL, is the only one that is tried. */
struct probe *probe_attach(struct child *child, const struct ruby_layout *layout);
void probe_free(struct probe *probe);

/* The thread with this name, or the main one for NULL. */
remote_addr probe_thread(struct probe *probe, const char *name);
/* Copies a thread's stack and names its frames. With `stop`, the process is stopped for the copy.
 */
bool probe_sample(struct probe *probe, remote_addr thread, bool stop);
/* The innermost frame with this label, or NULL. */
const struct ruby_frame *probe_frame(const struct probe *probe, const char *label);
