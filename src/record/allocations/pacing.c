/* The arithmetic of sampling allocations: budgets, windows, blocks and choice. */
#include "pacing.h"

#include <math.h>

/* Of the budget. The rest is for stops. */
static const double REFILLS_PART = 0.35;
/* Of a CPU, for all targets' stops together. About half of that is our own thread's time. */
static const double SHARED_BUDGET = 0.75;

/* A short program needs as many samples as a long one, so the budget starts this much higher. */
static const double FIRST_BOOST = 9;
static const nanoseconds BOOST_ALLOWANCE = 240 * MILLISECOND;

/*
 * What the target pays beyond what we can time: the debug exception, and for a stop also loading
 * the debug registers at both context switches. These are a virtual machine's; metal is faster.
 */
static const nanoseconds REFILL_COST = 15 * MICROSECOND;
static const nanoseconds UNSEEN_STOP_COST = 70 * MICROSECOND;

static const nanoseconds RECENT = 50 * MILLISECOND;

/* No Ruby makes an object faster, so a window that is this far off cannot be missed. */
static const nanoseconds FASTEST_OBJECT = 40;
static const nanoseconds SHORTEST_POLL = 200 * MICROSECOND;
static const nanoseconds SHORT_POLL = MILLISECOND;

enum {
    WINDOW = 8192,
    LONGEST_CYCLE = 512, /* in windows */
    LARGEST_BLOCK = 1024,
    MOST_CLOSE_POLLS = 64,
    PAGE_MEMORY = 48,
    FEWEST_USUAL_SLOTS = 2,
    MOST_USUAL_SLOTS = 10,
    LARGEST_STEP = 1 << 30
};

static double budget(const struct pacing *pacing)
{
    double left = 1 - (double)pacing->spent / (double)BOOST_ALLOWANCE;
    return pacing->budget * (left > 0 ? 1 + FIRST_BOOST * left : 1);
}

/* Per nanosecond of the target's CPU time. */
static double refill_rate(const struct pacing *pacing)
{
    return pacing->recent_cpu > 0 && pacing->page_objects > 0
               ? pacing->recent_objects / pacing->recent_cpu / pacing->page_objects
               : 0;
}

static uint64_t round_within(struct pacing *pacing, double value, uint64_t largest)
{
    return value <= 1                 ? 1
           : value >= (double)largest ? largest
                                      : random_round(&pacing->random, value);
}

/* A window opens early and closes late, which makes it about twice as long. */
static double wanted_cycle(const struct pacing *pacing)
{
    double excess = refill_rate(pacing) * (double)REFILL_COST / (REFILLS_PART * budget(pacing));
    return excess > 1.5 && !pacing->is_parallel ? fmin(2 * excess, LONGEST_CYCLE) : 1;
}

static void plan_cycle(struct pacing *pacing, uint64_t start)
{
    uint64_t windows = round_within(pacing, wanted_cycle(pacing), LONGEST_CYCLE);
    pacing->cycle_start = start;
    pacing->cycle_end = start + windows * WINDOW;
    pacing->window_start = start + random_below(&pacing->random, windows) * WINDOW;
    pacing->close_polls = 0;
}

static void move_window(struct pacing *pacing, uint64_t count)
{
    uint64_t distance =
        count > pacing->window_start ? count - pacing->window_start : pacing->window_start - count;
    if (!pacing->is_started || distance > LARGEST_STEP)
        plan_cycle(pacing, count);
    pacing->is_started = true;
    /* If we come late, the window does too, and stands for all that has gone by. */
    if (!pacing->is_open && count > pacing->window_start) {
        pacing->window_start = count;
        if (pacing->cycle_end < count + WINDOW)
            pacing->cycle_end = count + WINDOW;
    }
    while (count >= pacing->window_start + WINDOW)
        plan_cycle(pacing, pacing->cycle_end);
}

nanoseconds pacing_advance(struct pacing *pacing, uint64_t count)
{
    move_window(pacing, count);
    nanoseconds soonest =
        count < pacing->window_start ? (pacing->window_start - count) * FASTEST_OBJECT : 0;
    /* A process that has slowed down near its window is cheaper to watch than to poll. */
    pacing->close_polls += soonest < SHORT_POLL && pacing->close_polls < MOST_CLOSE_POLLS;
    pacing->is_open = soonest < SHORTEST_POLL || pacing->close_polls == MOST_CLOSE_POLLS;
    bool must_close = pacing->cycle_end - pacing->cycle_start > WINDOW;
    return !pacing->is_open                                       ? soonest
           : must_close && pacing->close_polls < MOST_CLOSE_POLLS ? 2 * SHORTEST_POLL
                                                                  : 0;
}

double pacing_scale(struct pacing *pacing, uint64_t count)
{
    move_window(pacing, count);
    return count - pacing->window_start < WINDOW
               ? (double)(pacing->cycle_end - pacing->cycle_start) / WINDOW / (1 - pacing->missed)
               : 0;
}

uint64_t pacing_gap(const struct pacing *pacing)
{
    return pacing->is_started ? pacing->cycle_end - pacing->cycle_start - WINDOW : 0;
}

uint64_t pacing_block(struct pacing *pacing)
{
    double own = (1 - REFILLS_PART) * budget(pacing);
    double fair = SHARED_BUDGET / (double)(pacing->rivals + 1);
    double cost =
        refill_rate(pacing) / wanted_cycle(pacing) * pacing->page_cost * (1 - pacing->missed);
    return round_within(pacing, cost / (own < fair ? own : fair), LARGEST_BLOCK);
}

void pacing_note_refill(struct pacing *pacing, uint64_t count, nanoseconds cpu)
{
    if (pacing->last_cpu && cpu >= pacing->last_cpu && count >= pacing->last_count) {
        double elapsed = (double)(cpu - pacing->last_cpu);
        double kept = (double)RECENT / ((double)RECENT + elapsed);
        pacing->recent_cpu = (pacing->recent_cpu + elapsed) * kept;
        pacing->recent_objects =
            (pacing->recent_objects + (double)(count - pacing->last_count)) * kept;
    }
    pacing->last_cpu = cpu;
    pacing->last_count = count;
}

static void blend(const struct pacing *pacing, double *mean, double value)
{
    *mean += (value - *mean) / pacing->pages;
}

void pacing_note_chosen(struct pacing *pacing, bool is_missed)
{
    const double most = 0.95;
    pacing->missed += ((is_missed ? most : 0) - pacing->missed) / PAGE_MEMORY;
}

void pacing_note_object(struct pacing *pacing, bool is_in_same_method)
{
    pacing->sameness += (is_in_same_method - pacing->sameness) / PAGE_MEMORY;
}

void pacing_note_stop(struct pacing *pacing, nanoseconds held)
{
    pacing->page_spent += held + UNSEEN_STOP_COST;
    pacing->spent += held + UNSEEN_STOP_COST;
}

static size_t prime_from(size_t number)
{
    for (size_t divisor = 2; divisor * divisor <= number;) {
        bool divides = number % divisor == 0;
        number += divides;
        divisor = divides ? 2 : divisor + 1;
    }
    return number;
}

/* Where one method fills a page, more sampled slots there say nothing new, and more pages would. */
static double usual_picks(const struct pacing *pacing)
{
    const double varied = 0.55;
    const double uniform = 0.8;
    double variety = (uniform - pacing->sameness) / (uniform - varied);
    variety = variety < 0 ? 0 : variety > 1 ? 1 : variety;
    return FEWEST_USUAL_SLOTS + variety * (MOST_USUAL_SLOTS - FEWEST_USUAL_SLOTS);
}

/*
 * The step is the same for full and nearly empty pages, so that samples weigh alike. Larger slots
 * get a shorter one, halfway between what suits an estimate of objects and one of bytes.
 */
static size_t step_for(struct pacing *pacing, size_t free_slots, size_t pool)
{
    double slot_worth = (double)(1U << pool / 2) * (pool % 2 ? 1.4 : 1);
    double worth = (double)free_slots * slot_worth;
    blend(pacing, &pacing->page_objects, (double)free_slots);
    blend(pacing, &pacing->page_worth, worth);
    blend(pacing, &pacing->page_worth_squared, worth * worth);
    double usual =
        pacing->page_worth_squared / pacing->page_worth / slot_worth / usual_picks(pacing);
    size_t shortest = 1 + (free_slots - 1) / PACING_MOST_SLOTS;
    return prime_from(usual > (double)shortest ? (size_t)usual : shortest);
}

/*
 * Evenly spaced from a random start. With a prime step they fall on different parts of a short
 * loop, which makes its shares far steadier than chance would.
 */
struct pacing_choice pacing_choose(struct pacing *pacing, size_t free_slots, size_t pool)
{
    struct pacing_choice choice = {0};
    if (free_slots == 0)
        return choice;
    pacing->pages += pacing->pages < PAGE_MEMORY;
    /* One stop in which the machine stalled must not thin the samples for long. */
    double cost = (double)pacing->page_spent;
    double most = pacing->page_cost > 0 ? 4 * pacing->page_cost : (double)MILLISECOND;
    blend(pacing, &pacing->page_cost, cost < most ? cost : most);
    pacing->page_spent = 0;
    choice.step = step_for(pacing, free_slots, pool);
    for (size_t at = random_below(&pacing->random, choice.step); at < free_slots; at += choice.step)
        choice.places[choice.count++] = at;
    return choice;
}
