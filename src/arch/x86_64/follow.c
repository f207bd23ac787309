/* What an x86-64 instruction does to the stack pointer, the frame pointer and the flow of control.
 */
#include "decode.h"
#include "x86_64.h"

enum {
    WORD = sizeof(uint64_t),
    /* The operations of the opcodes 81 and 83, */
    ADD = 0,
    SUBTRACT = 5,
    COMPARE = 7,
    /* and of FF. */
    CALL = 2,
    JUMP = 4,
    PUSH = 6
};

static enum instruction_flow flow_of(const struct x86_64_fields *fields)
{
    switch (fields->opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case OPCODE_ESCAPED + 0x80 ... OPCODE_ESCAPED + 0x8f:
        return FLOW_BRANCH;
    case 0xe8:
        return FLOW_CALL;
    case 0xe9:
    case 0xeb:
        return FLOW_JUMP;
    case 0xff:
        if (fields->operation == CALL)
            return FLOW_CALL;
        return fields->operation == JUMP ? FLOW_JUMP : FLOW_ON;
    case 0xc3:
        return FLOW_RETURN;
    case 0xcc:                  /* int3 */
    case 0xf4:                  /* hlt */
    case OPCODE_ESCAPED + 0x0b: /* ud2 */
        return FLOW_TRAP;
    case 0x90:
    case OPCODE_ESCAPED + 0x1f:
        return FLOW_PADDING;
    default:
        return FLOW_ON;
    }
}

static bool has_operand(const struct x86_64_fields *fields, unsigned number)
{
    return !fields->is_memory && fields->base == number;
}

/* `to` becomes `from` plus `bytes`. */
static void assign(struct frame_state *state, unsigned to, unsigned from, int64_t bytes)
{
    if (to == ENCODED_SP)
        frame_state_set_sp(state, from == ENCODED_SP, from == ENCODED_BP, bytes);
    else if (to == ENCODED_BP && from == ENCODED_SP && !bytes && state->depth == state->fp_depth)
        state->fp_offset = state->depth;
    else if (to == ENCODED_BP)
        state->fp_offset = 0;
}

static void push(struct frame_state *state, bool is_fp)
{
    frame_state_grow(state, WORD);
    if (is_fp && !state->fp_depth && state->depth > WORD)
        state->fp_depth = state->depth;
}

static void calculate(struct frame_state *state, const struct x86_64_fields *fields)
{
    if (fields->is_memory || fields->operation == COMPARE)
        return;
    bool is_sum = fields->operation == ADD || fields->operation == SUBTRACT;
    assign(state, fields->base, is_sum ? fields->base : BASE_OTHER,
           fields->operation == ADD ? fields->immediate : -fields->immediate);
}

static void apply(struct frame_state *state, const struct x86_64_fields *fields)
{
    unsigned other = fields->is_memory ? BASE_OTHER : fields->base;
    switch (fields->opcode) {
    case 0x50 ... 0x57:
    case 0x68:
    case 0x6a:
    case 0x9c:
        push(state, fields->opcode == 0x55 && fields->base == ENCODED_BP);
        break;
    case 0xff:
        frame_state_grow(state, fields->operation == PUSH ? WORD : 0);
        break;
    case 0x58 ... 0x5f:
    case 0x8f:
    case 0x9d:
        frame_state_grow(state, -WORD);
        break;
    case 0xc9: /* leave */
        frame_state_restore(state, WORD);
        break;
    case 0x81:
    case 0x83:
        calculate(state, fields);
        break;
    case 0x89: /* mov */
        assign(state, other, fields->reg, 0);
        break;
    case 0x8b:
        assign(state, fields->reg, other, 0);
        break;
    case 0x8d: /* lea */
        assign(state, fields->reg, fields->base, fields->displacement);
        break;
    case 0x31: /* The ABI has the outermost frame clear %rbp. Any other would save it first. */
        state->is_root |=
            has_operand(fields, ENCODED_BP) && fields->reg == ENCODED_BP && !state->fp_depth;
        assign(state, other, BASE_OTHER, 0);
        break;
    case 0x01: /* add, and, sub, xchg */
    case 0x21:
    case 0x29:
    case 0x87:
        assign(state, other, BASE_OTHER, 0);
        break;
    case 0x03:
    case 0x23:
    case 0x2b:
        assign(state, fields->reg, BASE_OTHER, 0);
        break;
    default:
        break;
    }
}

struct instruction x86_64_follow(const uint8_t *code, size_t size, uint64_t address,
                                 struct frame_state *state)
{
    struct x86_64_fields fields;
    if (!x86_64_decode(code, size, &fields))
        return (struct instruction){.flow = FLOW_TRAP};
    apply(state, &fields);
    struct instruction instruction = {fields.size, flow_of(&fields), 0};
    uint64_t next = address + fields.size;
    bool leads_away = instruction.flow == FLOW_CALL || instruction.flow == FLOW_BRANCH ||
                      instruction.flow == FLOW_JUMP;
    if (leads_away && fields.opcode != 0xff)
        instruction.target = next + (uint64_t)fields.immediate;
    else if (fields.opcode == 0x8d && fields.base == BASE_NEXT_INSTRUCTION)
        instruction.target = next + (uint64_t)fields.displacement;
    return instruction;
}
