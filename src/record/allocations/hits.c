/* Reading the traps' samples. A refill is of use only while its thread waits, and a slot later too.
 */
#include "hits.h"
#include "../capture/naming.h"
#include "adoption.h"
#include "aiming.h"
#include "new_objects.h"
#include "rbsample/record/labels/rules.h"
#include "rbsample/ruby/kernel/kernel.h"
#include "refills.h"

#include <errno.h>

/* At a low rate, GC would often come before the next tick. */
static const nanoseconds LONGEST_UNNAMED = 4 * MILLISECOND;

/* A stall of ours leaves many refills unanswered at once, and says little of those to come. */
enum {
    MOST_MISSED_AT_ONCE = 4,
    MOST_MISSED_IN_A_ROW = 256,
    MOST_FAILED_STARTS = 25
};
static const nanoseconds HOLD_PATIENCE = 2 * SECOND;

static struct kernel_process *kernel_of(const struct allocations *allocations)
{
    return allocations->capture->kernel;
}

void hits_let_go(struct allocations *allocations)
{
    if (!allocations->has_traps)
        return;
    kernel_traps_stop(kernel_of(allocations));
    vec_each (hit, &allocations->unnamed)
        kernel_process_release(kernel_of(allocations), hit->sample);
    vec_free(&allocations->unnamed);
    memset(allocations->pages, 0, sizeof allocations->pages);
    allocations->has_traps = false;
}

static enum hits_obstacle set_traps(struct allocations *allocations)
{
    const struct tick_context *context = allocations->context;
    if (label_rules_must_be_read_at_once(context->options->label_rules))
        return HITS_LATE_FOR_LABELS;
    if (!kernel_aimers_cover(context->aimers, allocations->capture->target->process->pid))
        return errno == ESRCH ? HITS_FREE : HITS_NOT_HELD;
    if (!kernel_traps_start(kernel_of(allocations))) {
        bool may_pass = errno == EAGAIN || errno == ESRCH;
        allocations->adopt_at = context->now + ADOPTION_PAUSE;
        return may_pass && ++allocations->failed_starts < MOST_FAILED_STARTS ? HITS_FREE
                                                                             : HITS_NOT_SET;
    }
    allocations->failed_starts = allocations->missed_in_a_row = 0;
    allocations->last_held_at = context->now;
    allocations->has_traps = allocations->awaits_first_trap = true;
    allocations->first_count = allocations->count;
    aim_all(allocations);
    return HITS_FREE;
}

enum hits_obstacle hits_tick(struct allocations *allocations)
{
    nanoseconds now = allocations->context->now;
    if (!allocations->has_traps)
        return now >= allocations->adopt_at && may_adopt(allocations, allocations->began)
                   ? set_traps(allocations)
                   : HITS_FREE;
    if (allocations->missed_in_a_row >= MOST_MISSED_IN_A_ROW &&
        now > allocations->last_held_at + HOLD_PATIENCE)
        return HITS_NOT_HELD;
    if (!may_keep_traps(allocations))
        hits_let_go(allocations);
    return HITS_FREE;
}

/* A thread that has run on, as on another CPU, has changed the top of its machine stack. */
static bool has_stood_still(const struct allocations *allocations,
                            const struct kernel_sample *sample)
{
    uint8_t live[TRAP_STACK_TOP];
    size_t size;
    remote_addr sp = sample->registers.values[REGISTER_SP];
    const uint8_t *copied = kernel_sample_bytes(sample, sp, &size);
    return size >= sizeof live &&
           memory_read(&allocations->capture->target->process->memory, sp, live, sizeof live) &&
           memcmp(live, copied, sizeof live) == 0;
}

static void take_held_refill(struct allocations *allocations, const struct kernel_sample *sample)
{
    bool is_site = sample->trap_address == allocations->site.address;
    struct refill refill = {
        .aim = {is_site ? WATCH_EXECUTE : WATCH_WRITE, sample->trap_address},
        .registers = &sample->registers,
        .block = sample->block,
    };
    allocations->missed_in_a_row = 0;
    allocations->last_held_at = sample->time;
    pacing_note_chosen(&allocations->pacing, false);
    take_refill(allocations, &refill);
    if (!is_searching(allocations))
        kernel_traps_set_block(kernel_of(allocations), pacing_block(&allocations->pacing));
}

/* Says whether the sample is kept. A slot is passed over if its own sample found the ring full. */
static bool take_slot(struct allocations *allocations, struct kernel_sample *sample)
{
    for (size_t i = FIRST_SLOT_WATCHPOINT; i < allocations->slot_watchpoint_end; i++) {
        struct sampled_page *page = &allocations->pages[i];
        for (size_t at = page->next; at < page->count; at++) {
            if (ruby_slot_class_word(page->slots[at].slot) != sample->trap_address)
                continue;
            struct unnamed_hit hit = {sample, *page};
            struct ruby_gc gc;
            hit.page.next = at;
            page->next = at + 1;
            if (!sample->is_copied || !ruby_kernel_gc(vm_of(allocations), sample, &gc))
                return false;
            /* A sweep has taken the page away, so the slot is not one of those that were chosen. */
            if (ruby_gc_sweeps(&gc) != page->sweeps) {
                page->next = page->count;
                aim_at_slot(allocations, i);
                return false;
            }
            vec_push(&allocations->unnamed, hit);
            return true;
        }
    }
    return false;
}

void hits_take(struct allocations *allocations, nanoseconds held)
{
    struct kernel_process *kernel = kernel_of(allocations);
    uint32_t missed = 0;
    for (struct kernel_sample *sample;
         allocations->has_traps && (sample = kernel_traps_next(kernel));) {
        allocations->awaits_first_trap = false;
        pacing_note_stop(&allocations->pacing, kernel_traps_take_cost(kernel));
        if (!sample->block && take_slot(allocations, sample))
            continue;
        if (sample->block && sample->time == held && has_stood_still(allocations, sample)) {
            take_held_refill(allocations, sample);
        } else if (sample->block && missed++ < MOST_MISSED_AT_ONCE) {
            allocations->missed_in_a_row++;
            pacing_note_chosen(&allocations->pacing, true);
        }
        kernel_process_release(kernel, sample);
    }
}

bool hits_are_urgent(struct allocations *allocations, nanoseconds now)
{
    if (allocations->unnamed.count == 0)
        return false;
    if (allocations->named_in_stop == 0)
        return now >= allocations->unnamed.items->sample->time + LONGEST_UNNAMED;
    allocations->named_in_stop--;
    return true;
}

/*
 * Whether a class that has just been named is the one that was in its slot at a sample. A sweep may
 * have put another there, unless it was old by then and every collection since has been minor.
 */
static bool is_same_class(struct allocations *allocations, ruby_value klass, uint64_t sweeps)
{
    struct old_class *known = &allocations->old_classes[klass / sizeof klass % OLD_CLASSES];
    struct ruby_object slot;
    struct ruby_gc gc;
    if (!klass)
        return true;
    if (!ruby_new_object_read(vm_of(allocations), klass, &slot) ||
        !ruby_gc_read(vm_of(allocations), &gc))
        return false;
    if (ruby_gc_sweeps(&gc) != sweeps)
        return known->klass == klass && known->major_count == gc.major_count;
    if (slot.is_old && gc.phase != GC_PHASE_MARKING)
        *known = (struct old_class){klass, gc.major_count};
    return true;
}

static void name_hit(struct allocations *allocations, const struct unnamed_hit *hit)
{
    struct capture *capture = allocations->capture;
    struct new_object made = {.sampled = hit->page};
    if (!ruby_kernel_new_object(vm_of(allocations), hit->sample,
                                hit->page.slots[hit->page.next].slot, &made.object) ||
        !source_import(allocations->context, capture->target, hit->sample,
                       &allocations->context->raw))
        return;
    allocations->context->raw.registers.known = 0;
    made.thread = capture_add_thread(capture, hit->sample->thread);
    if (!capture_note_copied_thread(capture, made.thread, hit->sample))
        return;
    struct event *event = add_new_object(allocations, &made);
    if (is_same_class(allocations, made.object.klass, hit->page.sweeps))
        return;
    event->class_name = batch_add_text(allocations->context->batch, RUBY_UNKNOWN_CLASS);
    allocations->named_in_stop = NAMED_IN_STOP;
}

void hits_name(struct allocations *allocations)
{
    if (!allocations->has_traps)
        return;
    bool can_be_named =
        allocations->unnamed.count > 0 && ruby_gc_read(vm_of(allocations), &(struct ruby_gc){0});
    vec_each (hit, &allocations->unnamed) {
        if (can_be_named)
            name_hit(allocations, hit);
        kernel_process_release(kernel_of(allocations), hit->sample);
    }
    allocations->unnamed.count = 0;
    kernel_traps_attend(kernel_of(allocations), allocations->named_in_stop > 0);
}
