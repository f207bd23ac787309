/* Finding Rubies that are not under a process that we watch: by a pidfile, or all over the host. */
#pragma once

#include "rbsample/host/tree.h"

#include <regex.h>

/* With neither, every Ruby is wanted. What they point to must outlive the search. */
struct process_filter {
    const char *pidfile;
    const regex_t *pattern; /* for the command line, with spaces between its words */
};

struct process_search *process_search_new(const struct process_filter *wanted);
void process_search_free(struct process_search *search);

/*
 * Appends the processes that have not been given before. It does nothing if it was called a moment
 * ago. Returns false, once for each new trouble, when the pidfile leads to no process.
 */
bool process_search_poll(struct process_search *search, proc_stat_list *found,
                         struct error *trouble);

/* Goes by the files that it maps, or else by its name, and so needs no right to attach. */
bool process_seems_ruby(pid_t pid);
