/*
 * How much of a process's allocation to watch, so that watching costs it a few percent.
 *
 * Ruby takes free slots a page at a time, and two things are chosen at random: which of these
 * refills hold the thread up, and which objects of such a page do. A refill that does not still
 * costs a trip through the kernel, so when they come fast they are watched only in windows. Windows
 * are placed by Ruby's count of objects, never by time, which would favour slow code.
 */
#pragma once

#include "rbsample/base/clock.h"
#include "rbsample/base/random.h"

#include <stdbool.h>
#include <stddef.h>

/* Set the first two, and zero the rest. `count` is always Ruby's count of allocated objects. */
struct pacing {
    struct random random;
    double budget; /* a share of the target's CPU time */
    bool is_started;
    bool is_open;          /* refills must be watched */
    uint64_t window_start; /* the window is a random part of its cycle */
    uint64_t cycle_start;
    uint64_t cycle_end;
    uint32_t close_polls;
    double missed; /* the share of the chosen refills that we have lately been too busy for */

    /* Recent figures, which steer the cost and have no part in any weight. */
    double recent_cpu;
    double recent_objects;
    nanoseconds last_cpu;
    uint64_t last_count;
    uint32_t pages; /* behind the next four means */
    double page_objects;
    double page_worth;
    double page_worth_squared;
    double page_cost;
    double sameness; /* how often a sampled slot is in the same method as the one before it */
    nanoseconds page_spent;
    nanoseconds spent;
    bool is_parallel; /* others move the count while a thread is stopped, so it cannot place windows
                       */
    size_t rivals;    /* other processes whose stops the same thread must answer */
};

/* Opens or closes the window. Gives how soon it must be called again, or zero for no hurry. */
nanoseconds pacing_advance(struct pacing *pacing, uint64_t count);
/*
 * How many refills one at this count stands for; zero outside the window. Do not advance at a stop:
 * if stops closed windows, the unlucky rest of a block would fall into the next window too often.
 */
double pacing_scale(struct pacing *pacing, uint64_t count);
/* The objects of this cycle that are outside its window. */
uint64_t pacing_gap(const struct pacing *pacing);
/* The size of a thread's next block of refills, of which one is to stop it. */
uint64_t pacing_block(struct pacing *pacing);

/* A refill has stopped a thread. `cpu` is the process's CPU clock. */
void pacing_note_refill(struct pacing *pacing, uint64_t count, nanoseconds cpu);
/* Under kernel capture, a thread does not wait for us if we are busy. */
void pacing_note_chosen(struct pacing *pacing, bool is_missed);
void pacing_note_object(struct pacing *pacing, bool is_in_same_method);
void pacing_note_stop(struct pacing *pacing, nanoseconds held);

enum {
    PACING_MOST_SLOTS = 24
};

struct pacing_choice {
    size_t places[PACING_MOST_SLOTS]; /* among the free slots, in rising order */
    size_t count;
    size_t step; /* which is how many of the page's objects each stands for */
};

/* Every free slot of the page is as likely to be chosen as any other. */
struct pacing_choice pacing_choose(struct pacing *pacing, size_t free_slots, size_t pool);
