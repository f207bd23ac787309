/* The insides of the program and of a process, which the files of this folder share. */
#pragma once

#include "rbsample/base/table.h"
#include "rbsample/target/kernel/traps.h"
#include "records.h"

#include <stdatomic.h>

typedef VEC(struct kernel_sample *) sample_list;
typedef VEC(int) fd_list;

struct sample_queue {
    sample_list samples;
    size_t taken; /* from the front */
};

struct kernel_aim {
    remote_addr address;
    bool is_instruction;
};

struct trap {
    struct kernel_aim aim;
    remote_addr addresses[TRAP_MOST_ADDRESSES]; /* that it follows */
    size_t next;
    size_t count;
};

/* One process's traps. Aimers use it without the program's owner knowing, so it outlasts them. */
struct trap_set {
    atomic_bool is_attended;
    pthread_mutex_t lock; /* of what follows */
    fd_list events;       /* one for each trap, for each thread that there was at the start */
    struct trap traps[TRAP_LIMIT];
};

struct open_process {
    uint32_t serial;
    struct kernel_process *process;
};

struct kernel_program {
    struct bpf_object *object;
    struct ring_buffer *ring;
    struct globals *globals;
    int handlers[CAUSE_TRAP + 1]; /* the descriptors of the program's entry points, by cause */
    struct process_row *rows;     /* PROCESS_LIMIT of them; a serial of zero marks a free one */
    struct trap_set *trap_sets;   /* as many, once there have been aimers */
    struct trap_handler *trap_handler; /* NULL unless there are aimers */
    int places_map;
    int bells_map;
    int threads_map;
    int bell; /* an eventfd, which ends a wait */
    int own_events[2];
    uint32_t last_serial;
    TABLE(struct open_process) processes;
    uint32_t namespace_users[NAMESPACE_LIMIT];
    sample_list unfinished; /* by CPU; an item may be NULL */
    sample_list spares;
};

/* The event that samples one thread on request. */
struct trigger {
    pid_t tid;
    int fd;
};

enum {
    TRIGGER_LIMIT = 32
};

struct kernel_process {
    struct kernel_program *program; /* NULL once it is closed */
    pid_t pid;
    int directory; /* in procfs */
    struct task_key key;
    struct process_row *row;
    struct pending_wait told[PENDING_LIMIT]; /* the last that was given as overdue, in each place */
    struct sample_queue queue;
    struct sample_queue hits; /* of its traps */
    bool has_traps;
    struct kernel_sample *answer;
    fd_list stream_events;
    fd_list watch_events;
    struct trigger triggers[TRIGGER_LIMIT]; /* a tid of zero marks a free one */
    size_t next_trigger;
};

/* ring.c: libbpf calls this for each record. */
int kernel_take_record(void *context, void *data, size_t size);
void kernel_sample_spare(struct kernel_program *program, struct kernel_sample *sample);
void kernel_samples_free(sample_list *samples);
/* NULL once it is empty. */
struct kernel_sample *sample_queue_next(struct sample_queue *queue);

/* traps.c: moves a trap on, if that is needed. Says whether the handler is. */
bool kernel_traps_answer(struct kernel_program *program, const struct aimer_call *call);

/* events.c */
/* Opens events on our own thread, to learn whether the kernel allows them. Sets errno. */
bool kernel_events_probe(struct kernel_program *program);
bool kernel_events_open_traps(const struct kernel_process *process, fd_list *events);
/* It holds for the threads that have inherited the event too. */
void kernel_event_aim(int event, struct kernel_aim aim);
void kernel_events_close(fd_list *events);
void kernel_events_close_all(struct kernel_process *process);
/* Those of the threads that were asked for lately are kept open. NULL on failure. */
struct trigger *kernel_trigger_for(struct kernel_process *process, pid_t tid);
void kernel_trigger_close(struct trigger *trigger);
