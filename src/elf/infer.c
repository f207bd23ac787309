/*
 * Working out frame rules from machine code, where there are no unwind tables, as in musl. Every
 * path through a function is followed from its entry. Unless all of them agree on the frame, and
 * leave the stack as they found it, the function gets no rule.
 */
#include "image_private.h"

enum {
    REGION_LIMIT = 1 << 17,
    /* How often code that does not add up is tried again from a later instruction. */
    FAILURE_LIMIT = 64
};

/* One for each byte of a region. It is used if an instruction starts there. */
struct point {
    struct frame_state state; /* before the instruction */
    uint32_t function;        /* the offset of the entry that leads here */
    uint8_t size;             /* zero until it is reached */
};

struct analysis {
    struct elf_image *image;
    const struct arch_frames *frames;
    struct elf_extent region;
    uint8_t *code;
    struct point *points;
    VEC(uint32_t) pending;
    VEC(uint32_t) reached; /* by the current search */
    uint32_t function;
    /* The frame at the function's indirect jump, which is that of the cases of its `switch`. */
    struct frame_state at_switch;
    bool has_switch;
    bool is_consistent;
    bool may_return;
};

static void analysis_free(struct analysis *analysis)
{
    free(analysis->code);
    free(analysis->points);
    vec_free(&analysis->pending);
    vec_free(&analysis->reached);
}

static bool analysis_open(struct analysis *analysis, struct elf_image *image, uint64_t address)
{
    analysis->image = image;
    analysis->frames = elf_image_arch(image)->frames;
    if (!elf_image_region_at(image, address, &analysis->region) ||
        analysis->region.size > REGION_LIMIT)
        return false;
    analysis->code = elf_image_copy(image, analysis->region.address, analysis->region.size, 1);
    analysis->points = xcalloc(analysis->region.size, sizeof *analysis->points);
    return analysis->code != NULL;
}

static struct instruction decode(const struct analysis *analysis, uint32_t at,
                                 struct frame_state *state)
{
    return analysis->frames->follow(analysis->code + at, analysis->region.size - at,
                                    analysis->region.address + at, state);
}

static void reach(struct analysis *analysis, uint64_t at, const struct frame_state *state)
{
    if (at >= analysis->region.size)
        return;
    struct point *point = &analysis->points[at];
    struct frame_state *known = &point->state;
    if (!point->size) {
        *point = (struct point){*state, analysis->function, 1};
        vec_push(&analysis->reached, (uint32_t)at);
        vec_push(&analysis->pending, (uint32_t)at);
    } else if (known->depth == state->depth || known->is_root || state->is_root) {
        return;
    } else if (!known->fp_offset || known->fp_offset != state->fp_offset) {
        analysis->is_consistent = false;
    } else if (known->depth != DEPTH_UNKNOWN) { /* only some paths call `alloca` */
        known->depth = DEPTH_UNKNOWN;
        vec_push(&analysis->pending, (uint32_t)at);
    }
}

/* Follows one instruction. For a call, whether to go on is left to the caller. */
static struct instruction advance(struct analysis *analysis, uint32_t at, struct frame_state *state)
{
    *state = analysis->points[at].state;
    struct instruction found = decode(analysis, at, state);
    bool is_unwound = state->depth == analysis->frames->at_entry.depth;
    uint64_t target = found.target - analysis->region.address;
    analysis->points[at].size = found.size ? (uint8_t)found.size : 1;
    if (!found.size || (!state->is_root && state->depth < 0 && state->depth != DEPTH_UNKNOWN) ||
        (found.flow == FLOW_RETURN && !is_unwound && state->depth != DEPTH_UNKNOWN))
        analysis->is_consistent = false;
    if (found.flow == FLOW_RETURN)
        analysis->may_return |= is_unwound || state->depth == DEPTH_UNKNOWN;
    if (found.flow == FLOW_JUMP || found.flow == FLOW_BRANCH) {
        analysis->may_return |= !found.target || target >= analysis->region.size;
        if (found.target)
            reach(analysis, target, state);
    }
    if (found.flow == FLOW_JUMP && !found.target && !is_unwound) {
        analysis->at_switch = *state;
        analysis->has_switch = true;
    }
    if (found.flow == FLOW_ON || found.flow == FLOW_PADDING || found.flow == FLOW_BRANCH)
        reach(analysis, at + found.size, state);
    return found;
}

static uint32_t take_pending(struct analysis *analysis)
{
    return analysis->pending.items[--analysis->pending.count];
}

/* What follows a call of `abort` or its like is another block, or another function. */
static bool may_return(struct elf_image *image, uint64_t function)
{
    bool added;
    struct elf_callee *callee = table_put(&image->inferred.callees, &function, &added);
    if (!added)
        return callee->may_return;
    SCOPED(analysis_free) struct analysis analysis = {0};
    if (analysis_open(&analysis, image, function))
        reach(&analysis, function - analysis.region.address, &analysis.frames->at_entry);
    else
        analysis.may_return = true;
    while (analysis.pending.count && !analysis.may_return) {
        struct frame_state state;
        uint32_t at = take_pending(&analysis);
        struct instruction found = advance(&analysis, at, &state);
        if (found.flow == FLOW_CALL)
            reach(&analysis, at + found.size, &state);
        /* Assembly may run on into the next symbol. */
        analysis.may_return |= at + found.size == analysis.region.size && found.flow == FLOW_ON;
    }
    callee->may_return = analysis.may_return;
    return callee->may_return;
}

/* Follows every path from an instruction. Unless they add up, it is as if it had not. */
static bool search(struct analysis *analysis, uint32_t start, struct frame_state first)
{
    analysis->is_consistent = true;
    analysis->reached.count = 0;
    reach(analysis, start, &first);
    while (analysis->pending.count && analysis->is_consistent) {
        struct frame_state state;
        uint32_t at = take_pending(analysis);
        struct instruction found = advance(analysis, at, &state);
        if (found.flow == FLOW_CALL && (!found.target || may_return(analysis->image, found.target)))
            reach(analysis, at + found.size, &state);
    }
    analysis->pending.count = 0;
    for (size_t i = 0; !analysis->is_consistent && i < analysis->reached.count; i++)
        analysis->points[analysis->reached.items[i]].size = 0;
    return analysis->is_consistent;
}

/* Code that nothing was seen to reach is a case of a `switch`, or else one more function. */
static bool search_unreached(struct analysis *analysis, uint32_t at)
{
    if (analysis->has_switch && search(analysis, at, analysis->at_switch))
        return true;
    analysis->function = at;
    analysis->has_switch = false;
    return search(analysis, at, analysis->frames->at_entry);
}

/* The instruction that holds a byte, or NULL. */
static const struct point *find_point(struct analysis *analysis, uint32_t wanted)
{
    int failures = 0;
    bool is_after_failure = false;
    for (uint32_t at = 0; at <= wanted && failures < FAILURE_LIMIT;) {
        const struct point *point = &analysis->points[at];
        struct frame_state unused = {0};
        struct instruction found = decode(analysis, at, &unused);
        if (!point->size && !is_after_failure && found.flow != FLOW_PADDING &&
            !search_unreached(analysis, at)) {
            is_after_failure = true;
            failures++;
        }
        if (wanted - at < point->size)
            return point;
        /* A function can begin only where the code before it does not run on. */
        if (found.flow == FLOW_RETURN || found.flow == FLOW_JUMP || found.flow == FLOW_TRAP)
            is_after_failure = false;
        at += found.size ? (uint32_t)found.size : 1;
    }
    return NULL;
}

static struct frame_rule rule_of(const struct frame_state *state)
{
    struct frame_rule rule = {.return_depth = (uint32_t)state->return_depth,
                              .fp_depth = (uint32_t)state->fp_depth,
                              .saved_depth = (uint32_t)state->fp_depth,
                              .is_inferred = true};
    if (state->is_root) {
        rule.kind = FRAME_ROOT;
    } else if (state->depth >= state->return_depth) {
        rule.kind = FRAME_FROM_SP;
        rule.offset = (uint32_t)state->depth;
    } else if (state->depth == DEPTH_UNKNOWN && state->fp_offset) {
        rule.kind = FRAME_FROM_FP;
        rule.offset = (uint32_t)state->fp_offset;
    }
    return rule;
}

/* A handler returns to its first byte, so `address` may be the byte before that. */
static bool find_signal_return(struct elf_image *image, uint64_t address,
                               struct elf_extent *function)
{
    const struct arch_frames *frames = elf_image_arch(image)->frames;
    uint8_t code[SIGNAL_RETURN_LIMIT];
    size_t size = frames->signal_return_size;
    for (uint64_t start = address + 1; start + size > address; start--) {
        if (elf_image_read(image, start, code, size) &&
            memcmp(code, frames->signal_return, size) == 0) {
            *function = (struct elf_extent){start, size};
            return true;
        }
    }
    return false;
}

struct frame_rule elf_image_infer_rule(struct elf_image *image, uint64_t address,
                                       struct elf_extent *function)
{
    const struct arch *arch = elf_image_arch(image);
    SCOPED(analysis_free) struct analysis analysis = {0};
    if (!arch)
        return (struct frame_rule){.kind = FRAME_UNKNOWN};
    if (find_signal_return(image, address, function))
        return (struct frame_rule){.kind = FRAME_SIGNAL, .is_inferred = true};
    const struct point *point = NULL;
    if (arch->frames->follow && analysis_open(&analysis, image, address))
        point = find_point(&analysis, (uint32_t)(address - analysis.region.address));
    if (!point)
        return (struct frame_rule){.kind = FRAME_UNKNOWN};
    *function = (struct elf_extent){analysis.region.address + point->function,
                                    analysis.region.size - point->function};
    return rule_of(&point->state);
}
