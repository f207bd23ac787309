/* The estimate of allocations, on a simulated program. */
#include "../../src/record/allocations/pacing.h"
#include "support/support.h"

struct phase {
    size_t page_slots;
    size_t pages;
    nanoseconds per_object;
    double estimate;
};

struct program {
    struct pacing pacing;
    uint64_t count;
    nanoseconds now;
    nanoseconds poll_at;
    nanoseconds cost;
    uint64_t block;
    uint64_t block_rest;
    uint64_t until_stop;
};

static void poll_at(struct program *program)
{
    nanoseconds wait = pacing_advance(&program->pacing, program->count);
    program->poll_at = program->now + (wait && wait < MILLISECOND ? wait : MILLISECOND);
}

static void refill(struct program *program, struct phase *phase)
{
    struct pacing *pacing = &program->pacing;
    program->cost += pacing->is_open ? 15 * MICROSECOND : 0;
    if (!pacing->is_open || --program->until_stop > 0)
        return;
    pacing_note_refill(pacing, program->count, program->now);
    double pages = (double)program->block * pacing_scale(pacing, program->count);
    program->block = pacing_block(pacing);
    uint64_t place = 1 + random_below(&pacing->random, program->block);
    program->until_stop = program->block_rest + place;
    program->block_rest = program->block - place;
    struct pacing_choice choice = {0};
    if (pages > 0)
        choice = pacing_choose(pacing, phase->page_slots, 0);
    phase->estimate += pages * (double)choice.step * (double)choice.count;
    for (size_t stop = 0; stop <= choice.count; stop++) {
        pacing_note_stop(pacing, 20 * MICROSECOND);
        program->cost += 90 * MICROSECOND;
    }
}

/* Gives what the sampling cost, as a share of the program's time. */
static double simulate(struct phase *phases, size_t count, int rounds)
{
    struct program program = {
        .pacing = {{7}, .budget = 0.04}, .now = 1, .block = 1, .until_stop = 1};
    for (int round = 0; round < rounds; round++) {
        for (struct phase *phase = phases; phase < phases + count; phase++) {
            for (size_t page = 0; page < phase->pages; page++) {
                if (program.now >= program.poll_at)
                    poll_at(&program);
                refill(&program, phase);
                program.count += phase->page_slots;
                program.now += phase->page_slots * phase->per_object;
            }
        }
    }
    return (double)program.cost / (double)program.now;
}

Test(pacing, is_fair_to_fast_and_slow_code_and_to_large_and_small_pages)
{
    enum {
        ROUNDS = 200000
    };
    struct phase phases[] = {{400, 25, 45, 0}, {400, 25, 400, 0}, {100, 100, 60, 0}};
    double cost = simulate(phases, ARRAY_COUNT(phases), ROUNDS);
    cr_expect_float_eq(cost, 0.04, 0.015, "%f", cost);
    for (size_t i = 0; i < ARRAY_COUNT(phases); i++)
        cr_expect_float_eq(phases[i].estimate / ROUNDS, 10000, 300);
}

Test(pacing, keeps_its_budget_for_fast_code_on_nearly_full_pages)
{
    struct phase phase = {100, 100, 100, 0};
    double cost = simulate(&phase, 1, 100000);
    cr_expect_float_eq(cost, 0.04, 0.015, "%f", cost);
}

Test(pacing, picks_every_slot_alike_and_in_order)
{
    enum {
        SLOTS = 53,
        PAGES = 40000
    };
    struct pacing pacing = {.random = {1}};
    double weights[SLOTS] = {0};
    for (int page = 0; page < PAGES; page++) {
        /* Among larger pages, this one is sometimes given no sampled slot at all. */
        pacing_choose(&pacing, page % 2 ? 1600 : 1, 0);
        struct pacing_choice choice = pacing_choose(&pacing, SLOTS, page % 5 ? 4 : 0);
        for (size_t i = 0; i < choice.count; i++) {
            cr_assert(choice.places[i] < SLOTS &&
                      (i == 0 || choice.places[i - 1] < choice.places[i]));
            weights[choice.places[i]] += (double)choice.step;
        }
    }
    for (size_t slot = 0; slot < SLOTS; slot++)
        cr_expect_float_eq(weights[slot] / PAGES, 1, 0.15);
}
