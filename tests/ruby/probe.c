/* Attaching to a Ruby from within a test, and sampling it. */
#include "ruby/probe.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t read_counted(struct memory *memory, const struct memory_range *ranges, size_t count)
{
    struct probe *probe = CONTAINER_OF(memory, struct probe, memory);
    probe->calls++;
    memory->reads++;
    return probe->process->memory.read(&probe->process->memory, ranges, count);
}

struct probe *probe_attach(struct child *child, const struct ruby_layout *layout)
{
    struct error error;
    struct probe *probe = xcalloc(1, sizeof *probe);
    probe->child = child;
    probe->memory.read = read_counted;
    probe->process = live_process_open(child->pid, &error);
    cr_assert_not_null(probe->process, "%s", error.cause);
    struct elf_cache *images = elf_cache_new();
    struct elf_space *space = elf_space_new(images, &probe->process->space);
    struct ruby_build_cache *builds = ruby_build_cache_new(layout);
    WAIT_UNTIL(ruby_vm_attach(builds, space, &probe->memory, &probe->vm, &error) == RUBY_ATTACHED);
    ruby_build_cache_free(builds);
    elf_space_free(space);
    elf_cache_free(images);
    return probe;
}

void probe_free(struct probe *probe)
{
    ruby_stack_copy_free(&probe->copy);
    vec_free(&probe->stack.frames);
    ruby_vm_free(probe->vm);
    process_close(probe->process);
    free(probe);
}

remote_addr probe_thread(struct probe *probe, const char *name)
{
    struct ruby_world world = {0};
    WAIT_UNTIL(ruby_world_update(probe->vm, &world));
    remote_addr found = name ? 0 : world.main_thread;
    vec_each (address, &world.ractors.items->threads.members) {
        struct ruby_thread thread;
        SCOPED_FREE char *its_name = name && ruby_thread_read(probe->vm, *address, &thread)
                                         ? ruby_thread_name(probe->vm, &thread)
                                         : NULL;
        found = its_name && strcmp(its_name, name) == 0 ? *address : found;
    }
    ruby_world_free(&world);
    cr_assert_neq(found, 0, "there is no thread %s", name);
    return found;
}

static void stop_child(struct child *child)
{
    siginfo_t info = {0};
    kill(child->pid, SIGSTOP);
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child->pid, &info, WSTOPPED | WEXITED | WNOWAIT));
    if (info.si_code != CLD_STOPPED)
        test_fail("the target has ended: %s", child_finish(child).err);
}

bool probe_sample(struct probe *probe, remote_addr thread, bool stop)
{
    pid_t pid = probe->child->pid;
    struct ruby_stack_hint hint = {0};
    struct ruby_stack_request request = {.thread = thread, .hint = &hint, .stopped = stop};
    if (stop)
        stop_child(probe->child);
    bool is_copied = ruby_stack_copy(probe->vm, &request, &probe->copy);
    if (stop)
        kill(pid, SIGCONT);
    return is_copied && ruby_stack_name(probe->vm, &probe->copy, &probe->stack) == RUBY_NAMING_DONE;
}

const struct ruby_frame *probe_frame(const struct probe *probe, const char *label)
{
    const struct ruby_frame *found = NULL;
    vec_each (frame, &probe->stack.frames)
        found = frame->method && strcmp(frame->method->label, label) == 0 ? frame : found;
    return found;
}
