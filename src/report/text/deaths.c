/* A sentence for each death, and the last stacks of the first few. */
#include "deaths.h"
#include "rbsample/base/moment.h"
#include "rbsample/base/signal_name.h"
#include "rbsample/profile/views/deaths.h"

enum {
    MOST_DEATHS = 5
};

static void say_death(struct page *page, const struct profile *whole,
                      const struct profile_process *process, int signal)
{
    SCOPED(strings_free) struct strings lines = {0};
    size_t rest = signal_asks_to_stop(signal) ? 0 : profile_last_stacks(whole, process, &lines);
    page_sentence(page, "Process %d died of %s at %s%s.%s", process->pid, signal_name(signal).text,
                  moment_text(process->end).text, signal_remark(signal),
                  strings_count(&lines) > 1 ? " Its last stacks:" : "");
    for (string_id line = 1; line < strings_count(&lines); line++)
        page_sentence(page, "  %s", strings_text(&lines, line));
    if (rest)
        page_sentence(page, "  and %zu more, which `rbsample snapshot RECORDING --at end` shows.",
                      rest);
}

/* Those that were asked to stop come last, so that a deploy does not hide a crash. */
void say_deaths(struct page *page, const struct profile *whole)
{
    size_t count = 0;
    for (int were_asked = 0; were_asked <= 1; were_asked++) {
        vec_each (process, &whole->processes) {
            int signal = profile_fatal_signal(whole, process);
            if (signal && signal_asks_to_stop(signal) == were_asked && count++ < MOST_DEATHS)
                say_death(page, whole, process, signal);
        }
    }
    if (count > MOST_DEATHS)
        page_sentence(page, "%zu more died of a signal.", count - MOST_DEATHS);
}

json_t *deaths_json(const struct profile *profile)
{
    json_t *list = json_array();
    vec_each (process, &profile->processes) {
        int signal = profile_fatal_signal(profile, process);
        if (signal)
            json_array_append_new(list,
                                  json_pack("{si ss so}", "pid", process->pid, "signal",
                                            signal_name(signal).text, "at_ms",
                                            json_milliseconds(process->end - profile->start)));
    }
    return list;
}
