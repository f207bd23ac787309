/* Keeping the list of candidates: a tree of processes, and what a search finds. */
#include "rbsample/record/discovery/discovery.h"
#include "candidate.h"
#include "rbsample/base/alloc.h"
#include "rbsample/target/live/access.h"
#include "rbsample/target/live/process.h"

#include <unistd.h>

/* Those that have long been other programs are looked at in turn. */
enum {
    DORMANT_PER_POLL = 3
};

struct discovery *discovery_new(const struct record_options *options)
{
    struct discovery *discovery = xcalloc(1, sizeof *discovery);
    discovery->follows_children = !options->no_children;
    discovery->images = elf_cache_new();
    discovery->fetcher = debug_fetcher_new();
    discovery->builds = ruby_build_cache_new(options->layout);
    discovery->tree = process_tree_new();
    return discovery;
}

void discovery_free(struct discovery *discovery)
{
    vec_each (candidate, &discovery->candidates) {
        candidate_reset(*candidate);
        free(*candidate);
    }
    vec_free(&discovery->candidates);
    vec_free(&discovery->warnings);
    if (discovery->search)
        process_search_free(discovery->search);
    process_tree_free(discovery->tree);
    ruby_build_cache_free(discovery->builds);
    debug_fetcher_free(discovery->fetcher);
    elf_cache_free(discovery->images);
    free(discovery);
}

bool discovery_next_warning(struct discovery *discovery, struct error *warning)
{
    if (discovery->fetcher && !discovery->has_warned_of_fetcher) {
        *warning = debug_fetcher_warning(discovery->fetcher);
        discovery->has_warned_of_fetcher = *warning->cause;
        if (*warning->cause)
            return true;
    }
    if (discovery->warnings.count == 0)
        return false;
    *warning = discovery->warnings.items[0];
    memmove(discovery->warnings.items, discovery->warnings.items + 1,
            --discovery->warnings.count * sizeof *warning);
    return true;
}

static struct candidate *add_candidate(struct discovery *discovery, const struct proc_stat *stat)
{
    struct candidate *candidate = xcalloc(1, sizeof *candidate);
    candidate->stat = *stat;
    candidate_reset(candidate);
    vec_push(&discovery->candidates, candidate);
    return candidate;
}

static bool is_known(const struct discovery *discovery, const struct proc_stat *stat)
{
    vec_each (candidate, &discovery->candidates) {
        if ((*candidate)->stat.pid == stat->pid &&
            (*candidate)->stat.start_time == stat->start_time)
            return true;
    }
    return false;
}

static void add_search_results(struct discovery *discovery)
{
    proc_stat_list found = {0};
    struct error trouble;
    if (!process_search_poll(discovery->search, &found, &trouble))
        discovery_warn(discovery, &trouble);
    vec_each (stat, &found) {
        if (is_known(discovery, stat))
            continue;
        process_tree_add(discovery->tree, stat);
        process_tree_rescan(discovery->tree);
        add_candidate(discovery, stat)->is_owed_warning = true;
    }
    vec_free(&found);
}

void discovery_search(struct discovery *discovery, const struct process_filter *wanted)
{
    discovery->search = process_search_new(wanted);
}

void discovery_poll(struct discovery *discovery, target_list *fresh)
{
    if (discovery->fetcher)
        debug_fetcher_collect(discovery->fetcher);
    if (discovery->search)
        add_search_results(discovery);
    proc_stat_list found = {0};
    if (discovery->follows_children)
        process_tree_poll(discovery->tree, &found);
    vec_each (stat, &found)
        add_candidate(discovery, stat);
    vec_free(&found);

    size_t dormant = 0;
    for (size_t i = 0; i < discovery->candidates.count;) {
        struct candidate *candidate = discovery->candidates.items[i];
        bool had_target = candidate->target;
        bool is_passed_over =
            candidate->is_dormant && dormant++ - discovery->dormant_turn >= DORMANT_PER_POLL;
        if (had_target || is_passed_over || candidate_poll(discovery, candidate, clock_now())) {
            if (candidate->target && !had_target)
                vec_push(fresh, candidate->target);
            i++;
            continue;
        }
        process_tree_forget(discovery->tree, candidate->stat.pid);
        candidate_reset(candidate);
        free(candidate);
        /* The order is kept, so that parents are tried before their children. */
        struct candidate **place = discovery->candidates.items + i;
        memmove(place, place + 1,
                (--discovery->candidates.count - i) * vec_item_size(&discovery->candidates));
    }
    discovery->dormant_turn += DORMANT_PER_POLL;
    if (discovery->dormant_turn >= dormant)
        discovery->dormant_turn = 0;
}

static struct candidate *add_root(struct discovery *discovery, pid_t pid)
{
    struct proc_stat stat;
    if (!proc_stat_read(pid, &stat))
        return NULL;
    process_tree_add(discovery->tree, &stat);
    struct candidate *root = add_candidate(discovery, &stat);
    root->is_root = true;
    return root;
}

void discovery_ignore(struct discovery *discovery, pid_t pid)
{
    struct proc_stat stat;
    if (proc_stat_read(pid, &stat))
        process_tree_add(discovery->tree, &stat);
}

void discovery_watch_child(struct discovery *discovery, pid_t child)
{
    /* We are in the tree too, since orphans become our children. */
    discovery_ignore(discovery, getpid());
    add_root(discovery, child);
    process_tree_begin_at(discovery->tree, child);
}

/* Whether some Ruby has failed a check that it may pass next time. */
static bool may_yet_attach(const struct discovery *discovery)
{
    vec_each (each, &discovery->candidates) {
        const struct candidate *candidate = *each;
        bool lately = clock_now() - candidate->since < SETTLING;
        if (!candidate->given_up && (candidate->outcome == RUBY_LAYOUT_MISMATCH ||
                                     (candidate->outcome == RUBY_NOT_READY && lately)))
            return true;
    }
    return false;
}

bool discovery_attach(struct discovery *discovery, pid_t pid, target_list *fresh,
                      struct error *error)
{
    struct process *process = live_process_open(pid, error);
    if (!process)
        return false;
    process_close(process);
    struct candidate *root = add_root(discovery, pid);
    if (root && root->stat.is_thread) {
        error_set(error, "%d is the id of a thread, not of a process", pid);
        return error_remedy(error, "Its process is on the Tgid line of /proc/%d/status.", pid);
    }
    for (nanoseconds deadline = clock_now() + STARTING;;
         clock_sleep_until(clock_now() + 2 * MILLISECOND)) {
        discovery->may_wait = true;
        discovery_poll(discovery, fresh);
        discovery->may_wait = false;
        root = discovery->candidates.count ? discovery->candidates.items[0] : NULL;
        if (!root || !root->is_root)
            return fresh->count > 0 || error_set(error, "process %d has exited", pid);
        bool settled =
            !candidate_is_undecided(root) || (fresh->count > 0 && root->outcome == RUBY_ABSENT);
        if ((settled && !may_yet_attach(discovery)) || clock_now() > deadline)
            break;
    }
    if (fresh->count > 0 && !root->given_up)
        return true;
    *error = root->reason;
    return false;
}

struct target *discovery_attach_one(struct discovery *discovery, pid_t pid, struct error *error)
{
    target_list targets = {0};
    discovery->follows_children = false;
    struct target *target = discovery_attach(discovery, pid, &targets, error) && targets.count
                                ? targets.items[0]
                                : NULL;
    vec_free(&targets);
    return target;
}

void discovery_retire(struct discovery *discovery, struct target *target, bool forbidden)
{
    vec_each (each, &discovery->candidates) {
        struct candidate *candidate = *each;
        if (candidate->target != target)
            continue;
        candidate_reset(candidate);
        if (forbidden) {
            proc_access_explain(candidate->stat.pid, &candidate->reason);
            candidate_give_up(discovery, candidate);
        }
    }
}

struct target *discovery_next_target(const struct discovery *discovery, size_t *cursor)
{
    struct target *target = NULL;
    while (!target && *cursor < discovery->candidates.count)
        target = discovery->candidates.items[(*cursor)++]->target;
    return target;
}

struct discovery_counts discovery_counts(const struct discovery *discovery)
{
    struct discovery_counts counts = {.attached = discovery->attached,
                                      .refused = discovery->refused};
    nanoseconds now = clock_now();
    vec_each (each, &discovery->candidates) {
        const struct candidate *candidate = *each;
        bool pending = !candidate->target && !candidate->given_up;
        counts.targets += candidate->target != NULL;
        counts.has_root |= candidate->is_root && !candidate->given_up;
        counts.is_settling |=
            pending &&
            now - candidate->since < (candidate->outcome == RUBY_ABSENT ? SETTLING : STARTING);
    }
    return counts;
}
