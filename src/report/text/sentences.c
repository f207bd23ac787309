/* Putting a profile's main figures into words. */
#include "sentences.h"

#include <math.h>

void say_extent(struct overview *overview)
{
    const struct profile *profile = overview->page.profile;
    size_t threads = 0;
    size_t fibers = 0;
    vec_each (thread, &profile->threads) {
        threads += !thread->fiber_of && !profile_thread_is_unsampled(profile, thread);
        fibers += thread->fiber_of != 0;
    }
    size_t processes = profile->processes.count;
    if (profile->threads.count == 0) {
        page_sentence(&overview->page, "There are no samples in these %s.",
                      phrase_of_time(overview->duration).text);
        return;
    }
    page_sentence(&overview->page, "%s thread%s in %s process%s used %s of CPU time in %s%s.",
                  phrase_of_count(threads).text, threads == 1 ? "" : "s",
                  phrase_of_count(processes).text, processes == 1 ? "" : "es",
                  phrase_of_time(overview->sums[MEASURE_CPU]).text,
                  phrase_of_time(overview->duration).text,
                  overview_mostly_waited(overview) ? ", and mostly waited" : "");
    if (fibers)
        page_sentence(
            &overview->page,
            "Wall time includes the waits of suspended fibers, about %s at once at the most.",
            phrase_of_count(fibers).text);
    double on_cpu = percent_of(overview->sums[MEASURE_CPU], overview->busy);
    if (on_cpu < 75 && overview->busy >= 200 * profile->header.interval)
        page_sentence(
            &overview->page,
            "Running threads had a CPU only %.0f%% of the time: is the machine overloaded?",
            on_cpu);
}

/* ", 71% of it behind Foo#bar", or nothing. The caller frees it. */
static char *main_cause(const struct profile *profile, enum profile_measure measure,
                        const char *link)
{
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, measure, KEY_RUBY_CODE);
    if (ranking.rows.count == 0)
        return xstrdup("");
    const struct profile_row *top = &ranking.rows.items[0];
    return xasprintf(", %.0f%% of it %s %s", percent_of(top->cost.self, ranking.total), link,
                     top->name);
}

void say_contention(struct overview *overview)
{
    const uint64_t *sums = overview->sums;
    /* A CPU recording keeps no waiting threads, but still counts them against the holder. */
    enum profile_measure wait = sums[MEASURE_GVL_WAIT] > 0 ? MEASURE_GVL_WAIT : MEASURE_GVL_BLAME;
    if (overview_is_notable(overview, wait)) {
        SCOPED_FREE char *cause = main_cause(overview->page.profile, MEASURE_GVL_BLAME, "behind");
        page_sentence(&overview->page, "Threads waited %s for the GVL%s.",
                      phrase_of_time(sums[wait]).text, cause);
    }
    if (sums[MEASURE_GC] > 0) {
        SCOPED_FREE char *cause = main_cause(overview->page.profile, MEASURE_GC, "set off by");
        page_sentence(&overview->page, "GC took %s (%.1f%% of the running time)%s.",
                      phrase_of_time(sums[MEASURE_GC]).text,
                      percent_of(sums[MEASURE_GC], overview->busy),
                      overview_is_notable(overview, MEASURE_GC) ? cause : "");
    }
}

/* On average, and at least one. A tick stops each process that is running Ruby. */
static double processes_paused_at_once(const struct profile *profile)
{
    double stops_per_tick = percent_of(profile->stats.stops, profile->stats.ticks) / 100;
    return fmax(1, fmin(stops_per_tick, (double)profile->processes.count));
}

static void say_capture(struct page *page)
{
    const struct profile *profile = page->profile;
    const struct profile_stats *stats = &profile->stats;
    if (profile->header.capture == CAPTURE_KERNEL)
        page_sentence(page, "Stacks were copied in the kernel.");
    if (profile->header.capture == CAPTURE_PTRACE)
        page_sentence(page, "Stacks were copied under ptrace; --capture kernel stops nothing, and "
                            "takes root, or CAP_BPF and CAP_PERFMON, on Linux 5.15 or later.");
    if (profile->header.exact)
        page_sentence(page, "--exact timed %s hand-offs of the GVL and %s collections%s.",
                      phrase_of_count(stats->gvl_handoffs).text,
                      phrase_of_count(stats->collections).text,
                      stats->exact_failures ? ", and was switched off before the end" : "");
    if (stats->exact_writes)
        page_sentence(
            page,
            "Its watchpoints fired %s times, which costs the target about %s in a virtual machine.",
            phrase_of_count(stats->exact_writes).text,
            phrase_of_time(stats->exact_writes * 15 * MICROSECOND).text);
}

static void say_fault(struct page *page, uint64_t count, const char *what)
{
    const struct profile_stats *stats = &page->profile->stats;
    if (count > 0)
        page_sentence(
            page, "%s: %s of %s.", what, phrase_of_count(count).text,
            phrase_of_count(stats->samples + stats->lost_samples + stats->overflows).text);
}

void say_unread_labels(struct page *page)
{
    say_fault(page, page->profile->stats.unread_labels,
              "Stacks whose label or query could not be read");
}

void say_quality(struct page *page)
{
    const struct profile *profile = page->profile;
    const struct profile_stats *stats = &profile->stats;
    uint64_t due = stats->ticks + stats->missed_ticks;
    page_paragraph(page);
    if (due > 0) {
        SCOPED_FREE char *achieved =
            xasprintf(", so the real rate was %.0f Hz",
                      percent_of(stats->ticks, due) * profile->header.rate / 100);
        page_sentence(page, "Sampled %s time%s at %s Hz and missed %s%s.",
                      phrase_of_count(stats->ticks).text, stats->ticks == 1 ? "" : "s",
                      phrase_of_count(profile->header.rate).text,
                      phrase_of_count(stats->missed_ticks).text,
                      percent_of(stats->missed_ticks, due) >= 5 ? achieved : "");
    }
    double sharers = processes_paused_at_once(profile);
    if (stats->stops > 0 || stats->paused > 0)
        page_sentence(page, "The target was paused for %s in all, %.1f%% of the time%s.",
                      phrase_of_time(stats->paused).text,
                      percent_of(stats->paused, stats->duration) / sharers,
                      sharers > 1 ? " of each busy process" : "");
    else if (due > 0)
        page_sentence(page, "The target was never paused.");
    say_capture(page);

    const struct {
        uint64_t count;
        const char *what;
    } faults[] = {
        {stats->lost_samples, "Stacks that could not be read"},
        {stats->overflows, "Stacks that found the kernel's ring full"},
        {stats->without_native, "Running stacks without their native frames"},
        {stats->cut_stacks, "Stacks cut at the depth limit"},
        {stats->uncertain_stacks, "Stacks that changed while they were read"},
        {stats->failed_unwinds, "Native stacks that were not unwound to their root"},
        {stats->failed_weaves, "Native stacks left out for disagreeing with Ruby's"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(faults); i++)
        say_fault(page, faults[i].count, faults[i].what);
    say_unread_labels(page);
    if (!profile->complete)
        page_sentence(page, "The recording is incomplete: its end is missing.");
}
