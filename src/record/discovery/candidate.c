/* Attaching to one process, and deciding when to stop trying. */
#include "candidate.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/host/search.h"
#include "rbsample/target/live/access.h"
#include "rbsample/target/live/process.h"

#include <fcntl.h>

static const nanoseconds LONGEST_RETRY = 500 * MILLISECOND;
static const nanoseconds LONGEST_DORMANT_RETRY = 10 * SECOND;
/* A check can fail because the VM changed under it, or is still starting, but not for this long. */
static const nanoseconds MISMATCH_PATIENCE = 300 * MILLISECOND;
static const nanoseconds MISMATCH_AT_EXIT = 30 * MILLISECOND;
enum {
    MOST_WARNINGS = 16,
    FEWEST_MISMATCH_TRIES = 8
};

void discovery_warn(struct discovery *discovery, const struct error *warning)
{
    if (discovery->warnings.count < MOST_WARNINGS)
        vec_push(&discovery->warnings, *warning);
}

static void close_program(struct candidate *candidate)
{
    struct process *process = candidate->process;
    if (candidate->space)
        elf_space_free(candidate->space);
    if (process)
        process_close(process);
    candidate->space = NULL;
    candidate->process = NULL;
}

void candidate_reset(struct candidate *candidate)
{
    if (candidate->target)
        target_free(candidate->target);
    close_program(candidate);
    *candidate = (struct candidate){
        .stat = candidate->stat,
        .is_root = candidate->is_root,
        .is_owed_warning = candidate->is_owed_warning,
        .execs = candidate->execs + 1,
        .outcome = RUBY_ABSENT,
        .since = clock_now(),
    };
}

static const char *other_implementation(const struct candidate *candidate, const char *title)
{
    if (strstr(title, "org.jruby") || strstr(title, "jruby.home") ||
        strstr(title, "jruby-complete"))
        return "JRuby";
    for (size_t i = 0; i < elf_space_count(candidate->space); i++) {
        const char *file = text_base_name(elf_space_library(candidate->space, i)->path);
        if (text_starts_with(file, "librubyvm.") || strstr(file, "truffleruby"))
            return "TruffleRuby";
    }
    return NULL;
}

static void explain_outcome(struct candidate *candidate)
{
    struct error why = candidate->reason;
    pid_t pid = candidate->stat.pid;
    if (candidate->outcome != RUBY_ABSENT) {
        error_set(&candidate->reason, "cannot read process %d: %s", pid, why.cause);
        error_remedy(&candidate->reason, "%s", why.remedy);
        return;
    }
    SCOPED_FREE char *title = process_title(candidate->process);
    const char *other = other_implementation(candidate, title ? title : "");
    if (other) {
        candidate->outcome = RUBY_UNSUPPORTED;
        error_set(&candidate->reason, "process %d runs %s, and rbsample reads only CRuby", pid,
                  other);
        error_remedy(&candidate->reason, "Use that implementation's own profiler.");
    } else {
        error_set(&candidate->reason, "process %d (%.80s) is not running Ruby", pid,
                  title ? title : "");
        error_remedy(&candidate->reason, "Find the pid with `pgrep -a ruby`.");
    }
}

/* Between its fork and its exec, the child of `system` looks just like its parent. */
static bool is_about_to_exec(struct discovery *discovery, struct candidate *candidate,
                             const struct ruby_vm *vm)
{
    struct proc_stat now;
    if (!proc_stat_read(candidate->stat.pid, &now) ||
        now.is_bare_fork != candidate->stat.is_bare_fork)
        return true;
    candidate->stat = now;
    process_tree_add(discovery->tree, &now);
    vec_each (parent, &discovery->candidates) {
        if ((*parent)->stat.pid == now.parent && (*parent)->has_generation) {
            candidate->has_generation = true;
            candidate->fork_generation = (*parent)->fork_generation;
        }
    }
    return now.is_bare_fork && candidate->has_generation &&
           ruby_vm_info(vm)->fork_generation == candidate->fork_generation;
}

void candidate_make_target(struct discovery *discovery, struct candidate *candidate,
                           struct ruby_vm *vm)
{
    const struct ruby_vm_info *facts = ruby_vm_info(vm);
    if (*facts->warning.cause)
        discovery_warn(discovery, &facts->warning);
    for (enum ruby_feature feature = 0; feature < RUBY_FEATURE_COUNT; feature++) {
        if (facts->has[feature])
            continue;
        struct error loss;
        struct error warning;
        ruby_feature_explain(&facts->layout, feature, &loss);
        error_set(&warning, "part of the layout does not fit process %d, so %s",
                  candidate->stat.pid, loss.cause);
        error_remedy(&warning, "%s", loss.remedy);
        discovery_warn(discovery, &warning);
    }
    candidate->has_generation = true;
    candidate->fork_generation = facts->fork_generation;
    candidate->target = target_new(candidate->process, candidate->space, vm, ++discovery->attached,
                                   candidate->stat.start_time << 16 | (candidate->execs & 0xffff));
    candidate->process = NULL;
    candidate->space = NULL;
    candidate->is_owed_warning = false; /* or a slow exit would earn it */
}

static void warn_of_sandbox(struct discovery *discovery)
{
    struct error warning;
    if (discovery->has_warned_of_sandbox || proc_access_check_kernel(&warning))
        return;
    discovery->has_warned_of_sandbox = true;
    discovery_warn(discovery, &warning);
}

static void try_attach(struct discovery *discovery, struct candidate *candidate)
{
    if (!candidate->process) {
        candidate->process = live_process_open(candidate->stat.pid, &candidate->reason);
        if (!candidate->process)
            return;
        candidate->space = elf_space_new(discovery->images, &candidate->process->space);
    } else {
        elf_space_refresh(candidate->space);
    }
    struct ruby_vm *vm = NULL;
    candidate->outcome = candidate_attach_vm(discovery, candidate, &vm);
    if (candidate->outcome != RUBY_ATTACHED) {
        explain_outcome(candidate);
    } else if (is_about_to_exec(discovery, candidate, vm)) {
        candidate->outcome = RUBY_NOT_READY;
        ruby_vm_free(vm);
    } else {
        warn_of_sandbox(discovery);
        candidate_make_target(discovery, candidate, vm);
    }
}

void candidate_give_up(struct discovery *discovery, struct candidate *candidate)
{
    candidate->given_up = true;
    discovery->refused++;
    discovery_warn(discovery, &candidate->reason);
}

/* What was opened in a child of vfork is its parent's memory, which no exec of the child ends. */
static bool has_left_fork(struct candidate *candidate)
{
    struct proc_stat now;
    if (!candidate->stat.is_bare_fork || !proc_stat_read(candidate->stat.pid, &now) ||
        now.is_bare_fork)
        return false;
    candidate->stat = now;
    return true;
}

static bool has_mismatched_for(const struct candidate *candidate, nanoseconds now,
                               nanoseconds patience)
{
    return candidate->mismatch_tries >= FEWEST_MISMATCH_TRIES &&
           now - candidate->mismatch_since > patience;
}

/* In pages. An exec changes it, and so does loading libruby, or exiting. */
static uint64_t mapped_size(pid_t pid)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/statm", pid);
    SCOPED_FREE char *sizes = procfs_read(AT_FDCWD, path, NULL);
    return sizes ? strtoull(sizes, NULL, 10) : 0;
}

static void fall_dormant(struct candidate *candidate, uint64_t size, nanoseconds now)
{
    struct proc_stat stat;
    if (!proc_stat_read(candidate->stat.pid, &stat) ||
        stat.start_time != candidate->stat.start_time)
        return;
    candidate->stat = stat;
    nanoseconds delay = (now - candidate->since) / 4;
    close_program(candidate);
    candidate->is_dormant = true;
    candidate->mapped_size = size;
    candidate->next_try = now + (delay < LONGEST_DORMANT_RETRY ? delay : LONGEST_DORMANT_RETRY);
}

/* A program that keeps mapping memory is tried ever more seldom, but an exec is followed at once.
 */
static bool wakes(struct candidate *candidate, nanoseconds now)
{
    struct proc_stat stat;
    if (mapped_size(candidate->stat.pid) == candidate->mapped_size)
        return false;
    if (!proc_stat_read(candidate->stat.pid, &stat) ||
        stat.stack_start != candidate->stat.stack_start)
        candidate_reset(candidate);
    candidate->is_dormant = now < candidate->next_try;
    return !candidate->is_dormant;
}

/*
 * A process that is exiting cannot be opened either, but it has no memory left. One warning stands
 * for all, since a command may start thousands.
 */
static void warn_of_closed_descendant(struct discovery *discovery, struct candidate *candidate)
{
    pid_t pid = candidate->stat.pid;
    if (discovery->has_warned_of_descendant || !proc_access_is_denied(pid) ||
        !(proc_yama_bars_children() || process_seems_ruby(pid)) || !mapped_size(pid))
        return;
    discovery->has_warned_of_descendant = true;
    proc_access_explain(pid, &candidate->reason);
    discovery->refused++;
    discovery_warn(discovery, &candidate->reason);
}

bool candidate_poll(struct discovery *discovery, struct candidate *candidate, nanoseconds now)
{
    if (candidate->is_dormant && !wakes(candidate, now))
        return true;
    if (candidate->process && process_is_gone(candidate->process)) {
        if (!candidate->given_up && has_mismatched_for(candidate, now, MISMATCH_AT_EXIT))
            candidate_give_up(discovery, candidate);
        candidate_reset(candidate);
    }
    if (now < candidate->next_try)
        return true;
    if ((!candidate->process || candidate->stat.is_bare_fork) &&
        !proc_stat_is_current(&candidate->stat))
        return false;
    if (has_left_fork(candidate))
        candidate_reset(candidate);
    nanoseconds age = now > candidate->since ? now - candidate->since : 0;
    nanoseconds delay = age < SETTLING ? 0 : age / 8;
    candidate->next_try = now + (delay < LONGEST_RETRY ? delay : LONGEST_RETRY);
    if (candidate->given_up)
        return true;

    bool is_old = age > STARTING && !candidate->is_root && !candidate->is_owed_warning;
    uint64_t size = is_old ? mapped_size(candidate->stat.pid) : 0;
    try_attach(discovery, candidate);
    if (size && candidate->process && candidate->outcome == RUBY_ABSENT)
        fall_dormant(candidate, size, now);
    bool is_closed = !candidate->target && !candidate->process;
    if (is_closed && !discovery->search)
        warn_of_closed_descendant(discovery, candidate);
    if (candidate->is_owed_warning && is_closed && age > MISMATCH_PATIENCE &&
        proc_stat_is_current(&candidate->stat)) {
        candidate->is_owed_warning = false;
        discovery->refused++;
        discovery_warn(discovery, &candidate->reason);
    }
    if (candidate->outcome != RUBY_LAYOUT_MISMATCH)
        candidate->mismatch_tries = 0;
    else if (candidate->mismatch_tries++ == 0)
        candidate->mismatch_since = now;
    if (candidate->outcome == RUBY_UNSUPPORTED ||
        has_mismatched_for(candidate, now, MISMATCH_PATIENCE))
        candidate_give_up(discovery, candidate);
    return true;
}

bool candidate_is_undecided(const struct candidate *candidate)
{
    if (candidate->target || candidate->given_up)
        return false;
    /* A shell that has just forked to run Ruby has not called exec yet. */
    nanoseconds age = proc_stat_age(&candidate->stat);
    return age < (candidate->outcome == RUBY_NOT_READY ? STARTING : 3 * SETTLING);
}
