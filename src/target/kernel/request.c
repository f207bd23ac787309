/* Having the kernel sample one thread now, for a tick. */
#include "internal.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

/* A thread on another CPU answers within the first. On ours, it cannot until we sleep. */
static const nanoseconds PROMPT_ANSWER = 40 * MICROSECOND;
static const nanoseconds LATEST_ANSWER = 400 * MICROSECOND;

static struct kernel_sample *take_answer(struct kernel_process *process, pid_t inner_tid)
{
    kernel_program_drain(process->program);
    struct kernel_sample *answer = process->answer;
    process->answer = NULL;
    if (answer && answer->inner_tid == inner_tid)
        return answer;
    kernel_process_release(process, answer);
    return NULL;
}

/* On a full machine this is most of the time, and some threads' traps would lose more than others.
 */
static void await_answer(struct kernel_program *program, nanoseconds until)
{
    if (program->trap_handler)
        pthread_mutex_unlock(&program->trap_handler->lock);
    kernel_program_wait(program, until);
    if (program->trap_handler)
        pthread_mutex_lock(&program->trap_handler->lock);
}

struct kernel_sample *kernel_request(struct kernel_process *process, pid_t tid, pid_t inner_tid)
{
    kernel_process_release(process, take_answer(process, inner_tid));
    struct trigger *trigger = kernel_trigger_for(process, tid);
    if (!trigger)
        return NULL;
    /* This lets it fire once, after which the kernel switches it off, whatever becomes of us. */
    bool is_asked = ioctl(trigger->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
    for (nanoseconds asked = clock_now(), now = asked; is_asked && now < asked + LATEST_ANSWER;
         now = clock_now()) {
        if (now > asked + PROMPT_ANSWER)
            await_answer(process->program, asked + LATEST_ANSWER);
        struct kernel_sample *answer = take_answer(process, inner_tid);
        if (answer)
            return answer;
    }
    /* Whether it is still to fire cannot be known, so it cannot be used again. */
    kernel_trigger_close(trigger);
    return take_answer(process, inner_tid);
}
