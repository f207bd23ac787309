/* A process that is, or may become, a Ruby. It is tried again after each exec. */
#pragma once

#include "rbsample/host/tree.h"
#include "rbsample/record/discovery/discovery.h"

/* For this long after a fork or exec, a process is tried at every poll. Then ever more seldom. */
#define SETTLING (100 * MILLISECOND)
/* How long a Ruby may take to start its VM. */
#define STARTING (2 * SECOND)

struct candidate {
    struct proc_stat stat;
    bool is_root;
    bool is_owed_warning; /* a search found it, and nobody has said that it is out of reach */
    uint32_t execs;
    bool has_generation;
    uint64_t fork_generation; /* its own once attached; until then its parent's */

    /* These are about the program that it runs now. */
    struct process *process;
    struct elf_space *space;
    struct target *target; /* which has taken over those two */
    enum ruby_attach outcome;
    struct error reason;
    nanoseconds since;
    nanoseconds mismatch_since;
    uint32_t mismatch_tries;
    nanoseconds next_try;
    bool given_up;
    bool is_dormant;      /* it has long been some other program, and nothing of it is open */
    uint64_t mapped_size; /* when it was last tried */
};

struct discovery {
    bool follows_children;
    struct elf_cache *images;
    struct debug_fetcher *fetcher; /* or NULL */
    bool has_warned_of_fetcher;
    bool may_wait; /* for that, since nothing is being sampled yet */
    struct ruby_build_cache *builds;
    struct process_tree *tree;
    struct process_search *search; /* or NULL */
    VEC(struct candidate *) candidates;
    VEC(struct error) warnings;
    size_t dormant_turn;
    size_t attached;
    size_t refused;
    bool has_warned_of_descendant; /* that is out of reach */
    bool has_warned_of_sandbox;
};

/* Frees all that is known of the program that it runs, as after an exec. */
void candidate_reset(struct candidate *candidate);
/* Tries to attach, if that is due. Returns false once the process has exited. */
bool candidate_poll(struct discovery *discovery, struct candidate *candidate, nanoseconds now);
/* Makes its target, which takes over `vm`, and warns of any feature that is off. */
void candidate_make_target(struct discovery *discovery, struct candidate *candidate,
                           struct ruby_vm *vm);
/* Warns with its `reason`, and tries it no more until it calls exec. */
void candidate_give_up(struct discovery *discovery, struct candidate *candidate);
/* Whether trying again could change the outcome. */
bool candidate_is_undecided(const struct candidate *candidate);

/* debug_files.c: ruby_vm_attach, which also has the debug files of a Ruby fetched. */
enum ruby_attach candidate_attach_vm(struct discovery *discovery, struct candidate *candidate,
                                     struct ruby_vm **vm);
