/* The layout of `top`: a heading, the threads, the hottest code and a line of keys. */
#include "screen.h"
#include "rbsample/base/text.h"
#include "rbsample/profile/views/timeline.h"
#include "terminal.h"

#include <limits.h>

#define REST UINT_MAX

enum {
    NAME_WIDTH = 20,
    STATE_WIDTH = 10,
};

struct thread_row {
    const struct profile_thread *thread;
    struct profile_span latest;
    nanoseconds gvl_wait;
};

typedef VEC(struct thread_row) thread_rows;

void screen_press(struct screen *screen, char key)
{
    if (key == 'p' || key == ' ')
        screen->paused = !screen->paused;
    else if (key == 's')
        screen->by_total = !screen->by_total;
    else if (key == 'm')
        screen->measure = (screen->measure + 1) % MEASURE_ALLOCATIONS;
    else if (key == 'b')
        screen->key = (screen->key + 1) % KEY_CLASS;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

/* Whole percents, so that threads which do next to nothing keep their places. */
static int compare_threads(const void *left, const void *right, void *period)
{
    const struct thread_row *a = left;
    const struct thread_row *b = right;
    nanoseconds step = *(const nanoseconds *)period / 100 + 1;
    uint64_t a_rank = a->thread->cpu / step;
    uint64_t b_rank = b->thread->cpu / step;
    if (a_rank != b_rank)
        return a_rank > b_rank ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

/* The threads that are still alive, busiest first. */
static thread_rows list_threads(const struct profile *profile)
{
    thread_rows rows = {0};
    vec_each (thread, &profile->threads) {
        if (thread->end || thread->fiber_of || profile->processes.items[thread->process].end)
            continue;
        struct thread_row row = {.thread = thread};
        for (struct profile_cursor cursor = {.thread = thread}; profile_cursor_next(&cursor);) {
            row.latest = cursor.span;
            row.gvl_wait += profile_span_value(&cursor.span, MEASURE_GVL_WAIT);
        }
        vec_push(&rows, row);
    }
    nanoseconds period = profile->end - profile->start;
    if (rows.count > 0)
        qsort_r(rows.items, rows.count, sizeof *rows.items, compare_threads, &period);
    return rows;
}

static void draw_heading(struct canvas *canvas, const struct screen *screen)
{
    canvas_cell(canvas, STYLE_BOLD, 0, "rbsample top ");
    if (screen->paused)
        canvas_cell(canvas, STYLE_REVERSE, 0, " PAUSED ");
    canvas_cell(canvas, STYLE_PLAIN, 0, " pid %d", screen->pid);
    const struct profile *profile = screen->profile;
    if (profile && profile->processes.count > 0) {
        const struct profile_process *first = &profile->processes.items[0];
        canvas_cell(canvas, STYLE_PLAIN, 0, "  Ruby %s  %s",
                    profile_text(profile, first->ruby_version),
                    profile_text(profile, first->title));
    }
    canvas_next_row(canvas);
    if (screen->warning) {
        canvas_cell(canvas, STYLE_YELLOW, 0, "%s", screen->warning);
        canvas_next_row(canvas);
    }
}

static void draw_sums(struct canvas *canvas, const struct profile *profile, size_t threads)
{
    SCOPED(profile_totals_free) struct profile_totals totals = profile_totals_of(profile, 0);
    nanoseconds period = profile->end - profile->start;
    canvas_cell(canvas, STYLE_PLAIN, 0,
                "Last %.1f s at %u Hz: %zu thread%s, CPU %.0f%%, GC %.0f%%, GVL wait %.0f%%",
                (double)period / (double)SECOND, profile->header.rate, threads,
                threads == 1 ? "" : "s", percent(totals.sums[MEASURE_CPU], period),
                percent(totals.sums[MEASURE_GC], period),
                percent(totals.sums[MEASURE_GVL_WAIT], period));
    canvas_next_row(canvas);
    canvas_next_row(canvas);
}

static enum style state_style(enum thread_state state)
{
    if (state == STATE_GC || state == STATE_GVL_WAIT)
        return STYLE_YELLOW;
    if (state == STATE_LOCK)
        return STYLE_RED;
    return thread_state_is_busy(state) ? STYLE_GREEN : STYLE_FAINT;
}

/* The innermost method, then the innermost line of Ruby. */
static void draw_place(struct canvas *canvas, const struct profile *profile, stack_id stack)
{
    const struct profile_stack *stacks = profile->stacks.items;
    while (stacks[stack].caller && profile_stack_func(profile, stack)->kind > FUNC_CFUNC)
        stack = stacks[stack].caller;
    canvas_cell(canvas, STYLE_PLAIN, 0, "%s",
                profile_text(profile, profile_stack_func(profile, stack)->name));
    while (stack && !profile_stack_frame(profile, stack)->line)
        stack = stacks[stack].caller;
    if (stack)
        canvas_cell(canvas, STYLE_FAINT, 0, "  %s:%u",
                    text_base_name(profile_text(profile, profile_stack_func(profile, stack)->path)),
                    profile_stack_frame(profile, stack)->line);
}

static void draw_thread(struct canvas *canvas, const struct profile *profile,
                        const struct thread_row *row)
{
    nanoseconds period = profile->end - profile->start;
    canvas_cell(canvas, STYLE_PLAIN, 0, "%7d %4.0f%% %4.0f%%  ",
                profile->processes.items[row->thread->process].pid,
                percent(row->thread->cpu, period), percent(row->gvl_wait, period));
    canvas_cell(canvas, STYLE_PLAIN, NAME_WIDTH, "%s", profile_text(profile, row->thread->name));
    canvas_cell(canvas, state_style(row->latest.state), STATE_WIDTH, " %s",
                thread_state_name(row->latest.state));
    if (row->latest.label)
        canvas_cell(canvas, STYLE_PLAIN, 0, "[%s] ", profile_text(profile, row->latest.label));
    if (row->latest.query)
        canvas_cell(canvas, STYLE_PLAIN, 0, "%s", profile_text(profile, row->latest.query));
    else
        draw_place(canvas, profile, row->latest.stack);
    canvas_next_row(canvas);
}

/* They get at most half of the rows that are left. */
static void draw_threads(struct canvas *canvas, const struct profile *profile,
                         const thread_rows *rows)
{
    canvas_cell(canvas, STYLE_REVERSE, REST, "%7s %5s %5s  %-*s%-*s%s", "PID", "CPU", "GVL",
                NAME_WIDTH, "THREAD", STATE_WIDTH, " STATE", "NOW IN");
    canvas_next_row(canvas);
    size_t room = canvas->rows > canvas->row + 5 ? (canvas->rows - canvas->row - 3) / 2 : 1;
    size_t shown = rows->count <= room ? rows->count : room - 1;
    for (size_t i = 0; i < shown; i++)
        draw_thread(canvas, profile, &rows->items[i]);
    if (shown < rows->count) {
        size_t states[STATE_COUNT] = {0};
        for (size_t i = shown; i < rows->count; i++)
            states[rows->items[i].latest.state]++;
        canvas_cell(canvas, STYLE_FAINT, 0, "%7zu more:", rows->count - shown);
        for (enum thread_state state = 0; state < STATE_COUNT; state++) {
            if (states[state])
                canvas_cell(canvas, state_style(state), 0, "  %zu %s", states[state],
                            thread_state_name(state));
        }
        canvas_next_row(canvas);
    }
    canvas_next_row(canvas);
}

static void draw_ranking(struct canvas *canvas, const struct screen *screen)
{
    const struct profile *profile = screen->profile;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, screen->measure, screen->key);
    if (screen->by_total)
        profile_ranking_sort_by_total(&ranking);
    canvas_cell(canvas, STYLE_REVERSE, REST, "%7s %7s  %s time by %s",
                screen->by_total ? "SELF" : ">SELF", screen->by_total ? ">TOTAL" : "TOTAL",
                profile_measure_names[screen->measure], profile_key_names[screen->key]);
    canvas_next_row(canvas);
    for (size_t i = 0; i < ranking.rows.count && canvas->row + 1 < canvas->rows; i++) {
        const struct profile_row *row = &ranking.rows.items[i];
        const struct profile_func *func = &profile->funcs.items[row->func];
        canvas_cell(canvas, STYLE_PLAIN, 0, "%6.1f%% %6.1f%%  %s",
                    percent(row->cost.self, ranking.total), percent(row->cost.total, ranking.total),
                    row->name);
        if (screen->key == KEY_METHOD && func->line)
            canvas_cell(canvas, STYLE_FAINT, 0, "  %s:%u",
                        text_base_name(profile_text(profile, func->path)), func->line);
        canvas_next_row(canvas);
    }
    if (ranking.rows.count == 0) {
        canvas_cell(canvas, STYLE_FAINT, 0, "  None in this time. Press m for another measure.");
        canvas_next_row(canvas);
    }
}

bool screen_draw(const struct screen *screen)
{
    struct canvas canvas;
    canvas_open(&canvas);
    draw_heading(&canvas, screen);
    if (screen->profile) {
        thread_rows threads = list_threads(screen->profile);
        draw_sums(&canvas, screen->profile, threads.count);
        draw_threads(&canvas, screen->profile, &threads);
        draw_ranking(&canvas, screen);
        vec_free(&threads);
    } else {
        canvas_cell(&canvas, STYLE_PLAIN, 0, "Taking the first samples.");
        canvas_next_row(&canvas);
    }
    while (canvas.row + 1 < canvas.rows)
        canvas_next_row(&canvas);
    canvas_cell(&canvas, STYLE_FAINT, 0, "q quit  p %s  s sort  m measure  b group by",
                screen->paused ? "resume" : "pause");
    return canvas_show(&canvas);
}
