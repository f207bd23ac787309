/* The budget for giving watchpoints, which all the targets share. */
#include "adoption.h"

/* What a thread loses by getting watchpoints and by ending with them, in a virtual machine. */
static const nanoseconds ADOPTION_COST = 1500 * MICROSECOND;
/* The same for one that inherits the kernel's traps. */
static const nanoseconds INHERITANCE_COST = 40 * MICROSECOND;
static const nanoseconds SHORTEST_THREAD = 50 * MICROSECOND;
static const nanoseconds SOON_AFTER = 20 * MILLISECOND;
static const nanoseconds ADOPTION_CREDIT = SECOND;
static const nanoseconds YOUTH = 100 * MILLISECOND;

static void warn_of_skipping(struct allocations *allocations)
{
    struct error warning;
    error_set(&warning, "threads or processes start too often to give each its watchpoints, so "
                        "allocations are undercounted");
    error_remedy(&warning, "Raise --allocation-cost to sample more of them.");
    if (!allocations->context->has_skipped_threads)
        tick_warn(allocations->context, allocations->capture->target, &warning);
    allocations->context->has_skipped_threads = true;
}

/* One that has lasted is worth its watchpoints. Young ones get them as the budget allows. */
bool may_adopt(struct allocations *allocations, nanoseconds found_at)
{
    struct tick_context *context = allocations->context;
    if (context->now >= found_at + YOUTH)
        return true;
    nanoseconds debt =
        context->adoption_debt > context->now ? context->adoption_debt : context->now;
    if (debt > context->now + ADOPTION_CREDIT) {
        if (found_at > context->origin + SECOND)
            warn_of_skipping(allocations);
        return false;
    }
    context->adoption_debt =
        debt + (nanoseconds)((double)ADOPTION_COST / allocations->pacing.budget);
    return true;
}

/*
 * Most brief threads are never seen. Ids are handed out in order, though, so two threads that are
 * seen soon after each other bound how many have started between them.
 */
static uint64_t count_thread_starts(struct allocations *allocations)
{
    const struct tick_context *context = allocations->context;
    pid_t gap = allocations->capture->newest_tid - allocations->newest_tid;
    nanoseconds elapsed = context->now - allocations->newest_at;
    if (gap == 0)
        return 0;
    allocations->newest_tid += gap;
    allocations->newest_at = context->now;
    if (gap < 0 || elapsed > 2 * context->slot + SOON_AFTER)
        return 1;
    return (uint64_t)gap < elapsed / SHORTEST_THREAD ? (uint64_t)gap : elapsed / SHORTEST_THREAD;
}

bool may_keep_traps(struct allocations *allocations)
{
    nanoseconds now = allocations->context->now;
    double cost = (double)(count_thread_starts(allocations) * INHERITANCE_COST);
    nanoseconds from = allocations->inheritance_debt > now ? allocations->inheritance_debt : now;
    allocations->inheritance_debt = from + (nanoseconds)(cost / allocations->pacing.budget);
    if (allocations->inheritance_debt <= now + ADOPTION_CREDIT)
        return true;
    allocations->adopt_at = allocations->inheritance_debt - ADOPTION_CREDIT / 2;
    warn_of_skipping(allocations);
    return false;
}
