/* Putting a comparison's verdict into words, and choosing the rows that are worth reading. */
#include "summary.h"

#include <stdarg.h>
#include <stdio.h>

/* Runs whose deviation is this much of the threshold can by themselves keep a verdict open. */
#define NOISY_SHARE 0.5

enum {
    DECISIVE_ROWS = 20,
    LEADING_ROWS = 8,
    FASTER_ROWS = 5,
};

/* The summary keeps the text. */
__attribute__((format(printf, 2, 3))) static const char *say(struct summary *summary,
                                                             const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return "";
    const char *kept = strings_keep(&summary->texts, text);
    free(text);
    return kept;
}

static struct phrase phrase_of_change(const struct diff_row *row, double growth)
{
    struct phrase phrase = {"new"};
    if (row->time[SIDE_BASE] > 0) {
        double percent = 100 * growth / row->time[SIDE_BASE];
        percent = fabs(percent) < 0.05 ? 0 : percent; /* never "-0.0%" */
        if (percent < 999.5)
            (void)snprintf(phrase.text, sizeof phrase.text, "%+.*f%%", fabs(percent) < 99.95,
                           percent);
        else
            (void)snprintf(phrase.text, sizeof phrase.text, "%.0fx", 1 + percent / 100);
    }
    return phrase;
}

/* The standard deviation of runs of the same code, as a share of their mean. */
static double noise_of(const struct diff *diff)
{
    double squares = 0;
    for (enum diff_side side = 0; side < SIDE_COUNT; side++) {
        vec_each (run, &diff->runs[side])
            squares += pow(run->total / diff->total.time[side] - 1, 2);
    }
    return sqrt(squares / (double)(diff->runs[SIDE_BASE].count + diff->runs[SIDE_NEW].count - 2));
}

static bool is_noisy(const struct diff *diff)
{
    return diff->verdict == VERDICT_INCONCLUSIVE && diff->tested &&
           noise_of(diff) > NOISY_SHARE * diff->threshold;
}

static void add_noise(struct summary *summary, const struct diff *diff)
{
    double least = INFINITY;
    double most = 0;
    vec_each (run, &diff->runs[SIDE_BASE]) {
        least = fmin(least, run->total);
        most = fmax(most, run->total);
    }
    vec_push(&summary->sentences,
             say(summary,
                 "The runs are noisy: with the same code they vary by about %.0f%%, and the base's "
                 "took from %s to %s. A quieter machine would help.",
                 100 * noise_of(diff), diff_phrase_of_time(least).text,
                 diff_phrase_of_time(most).text));
}

static void add_verdict(struct summary *summary, const struct diff *diff)
{
    double threshold = 100 * diff->threshold;
    const struct diff_row *first = diff->rows.count ? diff->rows.items : &diff->total;
    enum diff_finding worst =
        diff->verdict == VERDICT_REGRESSION ? FINDING_REGRESSION : FINDING_UNSETTLED;
    /* When all of it slowed down alike, no one method is to blame. */
    if (first->finding != worst ||
        (diff->total.finding == worst && first->growth < diff->total.growth / 2 &&
         first->least * diff->total.time[SIDE_BASE] < diff->total.most * first->time[SIDE_BASE]))
        first = &diff->total;
    const char *name = first->method ? diff_row_name(diff, first) : "the whole program";

    if (!diff->tested)
        summary->heading = say(summary, "Inconclusive: one run cannot tell a change from noise");
    else if (diff->verdict == VERDICT_PASS)
        summary->heading = say(summary, "Pass: no slowdown of over %g%%", threshold);
    else if (diff->verdict == VERDICT_INCONCLUSIVE)
        summary->heading = say(summary, "Inconclusive: %s may be over %g%% slower%s", name,
                               threshold, is_noisy(diff) ? ", or it may be noise" : "");
    else
        summary->heading = say(summary, "Regression: %s takes %s, up from %s", name,
                               diff_phrase_of_time(first->time[SIDE_NEW]).text,
                               diff_phrase_of_time(first->time[SIDE_BASE]).text);

    const struct diff_method *method = &diff->methods.items[first->method];
    if (diff->verdict == VERDICT_REGRESSION && method->path && !method->line)
        vec_push(&summary->sentences, say(summary, "It is in %s.", diff_text(diff, method->path)));
    else if (diff->verdict == VERDICT_REGRESSION && method->path)
        vec_push(&summary->sentences,
                 say(summary, "It is at %s:%d.", diff_text(diff, method->path), method->line));
    if (is_noisy(diff))
        add_noise(summary, diff);
    if (diff->verdict == VERDICT_INCONCLUSIVE && diff->runs_needed)
        vec_push(&summary->sentences,
                 say(summary, "%s %zu runs a side.",
                     diff->tested ? "It should be settled by about" : "For a verdict, start with",
                     diff->runs_needed));
    else if (diff->verdict == VERDICT_INCONCLUSIVE)
        vec_push(&summary->sentences,
                 say(summary,
                     "It is so near the threshold that %d runs a side would not settle it.",
                     DIFF_RUN_LIMIT));
    vec_push(&summary->sentences,
             say(summary,
                 "Mean CPU time with callees, from %zu base and %zu new run%s%s. Threshold: %g%%.",
                 diff->runs[SIDE_BASE].count, diff->runs[SIDE_NEW].count,
                 diff->runs[SIDE_NEW].count > 1 ? "s" : "", diff->paired ? ", in pairs" : "",
                 threshold));
}

static bool is_faster(const struct diff *diff, const struct diff_row *row)
{
    return (diff->tested ? row->most : row->growth) < 0;
}

static const char *finding_word(const struct diff *diff, const struct diff_row *row)
{
    if (row->finding == FINDING_MOVED)
        return "moved";
    if (!diff->tested)
        return "";
    if (row->finding == FINDING_REGRESSION)
        return "SLOWER";
    if (row->finding == FINDING_UNSETTLED)
        return "unsure";
    if (row->finding == FINDING_SMALL)
        return "small";
    return row->most < -diff->threshold / 2 * row->time[SIDE_BASE] ? "faster" : "ok";
}

static void add_row(struct summary *summary, const struct diff *diff, const struct diff_row *row)
{
    struct summary_row added = {
        .cells = {[CELL_BASE] = say(summary, "%s", diff_phrase_of_time(row->time[SIDE_BASE]).text),
                  [CELL_NEW] = say(summary, "%s", diff_phrase_of_time(row->time[SIDE_NEW]).text),
                  [CELL_CHANGE] = say(summary, "%s", phrase_of_change(row, row->growth).text),
                  [CELL_INTERVAL] = "",
                  [CELL_FINDING] = finding_word(diff, row)},
        .name = row->method ? diff_row_name(diff, row) : "(total)",
        .remark = "",
    };
    if (diff->tested && row->time[SIDE_BASE] > 0)
        added.cells[CELL_INTERVAL] =
            say(summary, "%s to %s", phrase_of_change(row, row->least).text,
                phrase_of_change(row, row->most).text);
    const struct diff_call *call = diff->methods.items[row->method].through;
    if (call && row->growth > diff->threshold * row->time[SIDE_BASE])
        added.remark =
            say(summary, ", mostly in %s%s", call->time[SIDE_BASE] > 0 ? "" : "a new call of ",
                diff_text(diff, call->edge.callee));
    vec_push(&summary->rows, added);
}

/* Every row that bears on the verdict, less those that inherit their time; then the largest changes
 * either way. */
static size_t add_rows(struct summary *summary, const struct diff *diff)
{
    size_t faster_left = 0;
    vec_each (row, &diff->rows)
        faster_left += is_faster(diff, row);
    size_t shown = 0;
    vec_each (row, &diff->rows) {
        bool decisive = diff->tested && row->finding <= FINDING_UNSETTLED;
        bool wanted = is_faster(diff, row) ? faster_left-- <= FASTER_ROWS : shown < LEADING_ROWS;
        if (!row->is_inherited && (wanted || (decisive && shown < DECISIVE_ROWS))) {
            add_row(summary, diff, row);
            shown++;
        }
    }
    return shown;
}

struct summary summary_of(const struct diff *diff)
{
    struct summary summary = {0};
    add_verdict(&summary, diff);
    const char *interval =
        diff->tested ? say(&summary, "%d%% interval", DIFF_CONFIDENCE_PERCENT) : "";
    summary.titles = (struct summary_row){{"base", "new", "change", interval, ""}, "method", ""};
    add_row(&summary, diff, &diff->total);
    size_t shown = add_rows(&summary, diff);

    bool relative = false;
    vec_each (row, &diff->rows)
        relative |= row->relative;
    if (relative)
        vec_push(&summary.notes,
                 "Methods' changes are corrected for the machine's speed in each run.");
    if (shown < diff->rows.count)
        vec_push(&summary.notes,
                 say(&summary, "The json format lists all %zu methods.", diff->rows.count));
    return summary;
}

void summary_free(struct summary *summary)
{
    vec_free(&summary->sentences);
    vec_free(&summary->rows);
    vec_free(&summary->notes);
    strings_free(&summary->texts);
}
