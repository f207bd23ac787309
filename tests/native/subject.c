/* Copying the stacks of a child. */
#include "native/subject.h"
#include "rbsample/target/tasks.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    COPY_LIMIT = 256 << 10
};

struct subject subject_open(struct child *child)
{
    struct subject subject = {.watched = watched_open(child), .tracer = tracer_new(0, NULL)};
    subject.unwinder = native_unwinder_new(arch_host(), subject.watched.space);
    return subject;
}

void subject_close(struct subject *subject)
{
    kill(subject->watched.child->pid, SIGKILL);
    native_unwinder_free(subject->unwinder);
    tracer_free(subject->tracer);
    watched_close(&subject->watched);
    vec_free(&subject->bytes);
    vec_free(&subject->frames);
}

void subject_copy(struct subject *subject, struct registers registers)
{
    struct address_space *process = &subject->watched.process->space;
    remote_addr sp = registers.values[REGISTER_SP];
    SCOPED(mapping_list_free) mapping_list map = {0};
    cr_assert(process->list(process, &map));
    size_t size = 0;
    vec_each (mapping, &map)
        if (mapping->start <= sp && sp < mapping->end)
            size = mapping->end - sp;
    bool whole = size <= COPY_LIMIT;
    size = whole ? size : COPY_LIMIT;
    vec_reserve(&subject->bytes, size);
    cr_assert(memory_read(process->memory, sp, subject->bytes.items, size));
    subject->copy = (struct native_copy){registers, subject->bytes.items, size, whole, 0};
}

struct ptrace_stop subject_pause(struct subject *subject)
{
    struct ptrace_stop stop;
    enum pause_result outcome;
    nanoseconds start = clock_now();
    while ((outcome = tracer_pause(subject->tracer, subject->watched.child->pid, true, &stop)) !=
           PAUSE_DONE) {
        cr_assert(test_keep_waiting(start), "the child does not stop (%d)", outcome);
        tracer_sleep_until(subject->tracer, clock_now() + MILLISECOND);
    }
    subject_copy(subject, stop.registers);
    return stop;
}

void subject_copy_blocked(struct subject *subject)
{
    struct tasks *tasks = process_open_tasks(subject->watched.process);
    struct task *task = tasks_acquire(tasks, subject->watched.child->pid);
    cr_assert_not_null(task);
    struct registers blocked_at;
    WAIT_UNTIL(task_inspect(tasks, task, &blocked_at) == TASK_BLOCKED);
    tasks_release(task);
    tasks_free(tasks);
    subject_copy(subject, blocked_at);
}

void subject_step(struct subject *subject)
{
    pid_t pid = subject->watched.child->pid;
    int status;
    cr_assert_eq(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL), 0);
    cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)), pid);
    cr_assert(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP, "status %#x", status);
    struct register_set set;
    struct iovec into = {&set, sizeof set};
    cr_assert_eq(ptrace(PTRACE_GETREGSET, pid, (long)NT_PRSTATUS, &into), 0);
    struct registers registers = {0};
    arch_host()->read_registers(&set, &registers);
    subject_copy(subject, registers);
}

void subject_sample(struct subject *subject)
{
    /* Without a pause the child might never run between two stops. */
    clock_sleep_until(clock_now() + 300 * MICROSECOND);
    struct ptrace_stop stop = subject_pause(subject);
    tracer_resume(subject->tracer, &stop);
}

bool subject_unwind(struct subject *subject, enum unwind_method method)
{
    if (method == BY_LIBUNWIND)
        return native_unwind_by_libunwind(subject->unwinder, &subject->copy, &subject->frames);
    return native_unwind(subject->unwinder, &subject->copy, &subject->frames);
}

const char *subject_names(struct subject *subject)
{
    char *names = xstrdup("");
    vec_each (frame, &subject->frames) {
        SCOPED_FREE char *inner = names;
        names = xasprintf("%s;%s", native_function_name(subject->unwinder, frame->function), inner);
    }
    return test_keep(names);
}
