/*
 * A backtrace takes a frame's pc to be past the running instruction, which holds wherever Ruby can
 * make one. A sample can land elsewhere: just after a jump or, before 3.3, anywhere in an
 * instruction that calls no method. The pc is then at the instruction, and the line before it may
 * be one that the jump skipped.
 *
 * The machine's pc tells which of the two instructions the interpreter is in. But the compiler
 * moves parts of them out of line, so a line that is known to run wins over one that is not.
 */
#include "running_line.h"

enum {
    LONGEST_HANDLER = 256, /* in bytes, without its rare paths */
    MOST_LIVE_LINES = 1 << 15
};

struct machine_place {
    remote_addr pc;  /* in vm_exec_core(), or zero if that is not known */
    bool is_calling; /* the interpreter has called a function */
};

static struct machine_place place_of(struct target *target, const struct sample *sample,
                                     const native_frame_list *native)
{
    const struct native_function *interpreter = target->landmarks.interpreter;
    if (!interpreter || !register_is_known(&sample->registers, REGISTER_PC))
        return (struct machine_place){0};
    remote_addr pc = sample->registers.values[REGISTER_PC];
    if (pc - interpreter->start < interpreter->size)
        return (struct machine_place){pc, false};
    vec_each (frame, native) {
        if (frame->function == interpreter)
            return (struct machine_place){frame->pc, true};
    }
    return (struct machine_place){0, true};
}

/* The line of the instruction that the interpreter is in, or zero if it seems to be in neither. */
static line_number line_at(const struct ruby_line_boundary *boundary, remote_addr pc)
{
    uint64_t into_before = pc - boundary->before.handler;
    uint64_t into_after = pc - boundary->after.handler;
    if (into_after < into_before && into_after < LONGEST_HANDLER)
        return boundary->after.line;
    return into_before < LONGEST_HANDLER ? boundary->before.line : 0;
}

static line_number note_live(struct live_lines *lines, struct live_line line)
{
    if (lines->seen.count >= MOST_LIVE_LINES)
        table_clear(&lines->seen);
    table_put(&lines->seen, &line, NULL);
    return (line_number)line.line;
}

line_number running_line(struct live_lines *lines, struct target *target,
                         const struct sample *sample, const native_frame_list *native,
                         const struct shown_frame *top)
{
    const struct ruby_line_boundary *boundary = &sample->boundary;
    struct live_line before = {top->method, top->line};
    struct live_line after = {top->method, boundary->after.line};
    if (!boundary->after.handler)
        return note_live(lines, before);
    /* Ruby waits only where it could make a backtrace. */
    if (sample->state != STATE_RUNNING && sample->state != STATE_GC)
        return top->line;

    struct machine_place place = place_of(target, sample, native);
    line_number likely = line_at(boundary, place.pc);
    if (place.is_calling && ruby_vm_info(target->vm)->layout.frame_pc_moves_first)
        return note_live(lines, before);
    if (place.is_calling && likely)
        return note_live(lines, (struct live_line){top->method, likely});

    bool before_runs = table_find(&lines->seen, &before);
    bool after_runs = table_find(&lines->seen, &after);
    if (before_runs != after_runs && !(place.is_calling && place.pc))
        return before_runs ? boundary->before.line : boundary->after.line;
    bool is_unplaced = place.pc && !place.is_calling && !before_runs;
    return likely || is_unplaced ? likely : boundary->before.line;
}
