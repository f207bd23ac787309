/*
 * From a position in an instruction sequence to a line. CRuby's insns_info has an entry for each
 * position where the line or the events change. Its succ_index_table gives a position's rank: the
 * number of entries up to and including it. The first positions have their ranks stored directly,
 * and the rest have a bitmap with running totals.
 */
#include "code.h"

enum {
    IMMEDIATE_TABLE_SIZE = 54,
    RANKS_PER_WORD = 9,
    IMMEDIATE_RANK_BITS = 7,
    IMMEDIATE_TABLE_BYTES = 48
};
enum {
    BLOCK_POSITIONS = 512,
    SUBTOTAL_BITS = 9
};

enum {
    LONGEST_INSTRUCTION = 6, /* in words */
    INTERPRETER_REACH = 128 << 10
};

struct succ_dict_block {
    uint32_t base;
    uint64_t subtotals; /* of the bitmap's first one to seven words */
    uint64_t bitmap[BLOCK_POSITIONS / 64];
};

enum {
    MOST_COPIED_POSITIONS = IMMEDIATE_TABLE_SIZE + 2 * BLOCK_POSITIONS,
    MOST_COPIED_LINES = 256
};

static size_t index_size(const struct code_iseq *iseq)
{
    uint32_t rest =
        iseq->code_size > IMMEDIATE_TABLE_SIZE ? iseq->code_size - IMMEDIATE_TABLE_SIZE : 0;
    size_t blocks = (rest + BLOCK_POSITIONS - 1) / BLOCK_POSITIONS;
    return iseq->line_count > 1 ? IMMEDIATE_TABLE_BYTES + blocks * sizeof(struct succ_dict_block)
                                : 0;
}

bool code_tables_read(struct ruby_vm *vm, const struct code_iseq *iseq, byte_list *tables)
{
    size_t lines_size = iseq->line_count * (size_t)vm->layout->body_line_entry_size;
    if (iseq->code_size > MOST_COPIED_POSITIONS || iseq->line_count > MOST_COPIED_LINES ||
        lines_size < sizeof(line_number) * iseq->line_count || lines_size == 0)
        return false;
    size_t before = tables->count;
    uint8_t *bytes = vec_extend(tables, index_size(iseq) + lines_size);
    struct memory_range ranges[] = {{iseq->lines, lines_size, bytes + index_size(iseq)},
                                    {iseq->line_index, index_size(iseq), bytes}};
    size_t count = index_size(iseq) ? 2 : 1;
    if (vm->memory->read(vm->memory, ranges, count) == count)
        return true;
    tables->count = before;
    return false;
}

static bool read_index(struct ruby_vm *vm, struct code_lines lines, size_t offset, void *into,
                       size_t size)
{
    if (!lines.tables || offset + size > index_size(lines.iseq))
        return memory_read(vm->memory, lines.iseq->line_index + offset, into, size);
    memcpy(into, lines.tables + offset, size);
    return true;
}

/* Mirrors succ_index_lookup(). */
static bool read_rank(struct ruby_vm *vm, struct code_lines lines, uint32_t position,
                      uint32_t *rank)
{
    if (position < IMMEDIATE_TABLE_SIZE) {
        uint64_t ranks;
        if (!read_index(vm, lines, position / RANKS_PER_WORD * sizeof ranks, &ranks, sizeof ranks))
            return false;
        *rank = (uint32_t)(ranks >> position % RANKS_PER_WORD * IMMEDIATE_RANK_BITS) &
                ((1U << IMMEDIATE_RANK_BITS) - 1);
        return true;
    }
    struct succ_dict_block block;
    uint32_t rest = position - IMMEDIATE_TABLE_SIZE;
    if (!read_index(vm, lines, IMMEDIATE_TABLE_BYTES + rest / BLOCK_POSITIONS * sizeof block,
                    &block, sizeof block))
        return false;
    uint32_t word = rest % BLOCK_POSITIONS / 64;
    uint32_t before = word ? (uint32_t)(block.subtotals >> (word - 1) * SUBTOTAL_BITS) &
                                 ((1U << SUBTOTAL_BITS) - 1)
                           : 0;
    *rank = block.base + before +
            (uint32_t)__builtin_popcountll(block.bitmap[word] << (63 - rest % 64));
    return true;
}

bool code_line(struct ruby_vm *vm, struct code_lines lines, uint32_t position, line_number *line)
{
    const struct code_iseq *iseq = lines.iseq;
    *line = 0;
    uint32_t rank = 1;
    if (iseq->line_count == 0)
        return true;
    if ((iseq->line_count > 1 && !read_rank(vm, lines, position, &rank)) || rank == 0 ||
        rank > iseq->line_count)
        return false;
    size_t offset = (rank - 1) * (size_t)vm->layout->body_line_entry_size;
    if (!lines.tables)
        return memory_read(vm->memory, iseq->lines + offset, line, sizeof *line);
    memcpy(line, lines.tables + index_size(iseq) + offset, sizeof *line);
    return true;
}

/* An instruction is an address in vm_exec_core(). No operand points anywhere near that. */
static bool is_instruction(uint64_t word, remote_addr another)
{
    return word - another + INTERPRETER_REACH < 2 * INTERPRETER_REACH;
}

bool code_boundary(struct ruby_vm *vm, struct code_lines lines, uint32_t words, line_number line,
                   struct ruby_line_boundary *boundary)
{
    const struct code_iseq *iseq = lines.iseq;
    *boundary = (struct ruby_line_boundary){0};
    line_number next_line;
    if (words == 0 || words >= iseq->code_size)
        return true;
    if (!code_line(vm, lines, words, &next_line))
        return false;
    if (next_line == line)
        return true;
    uint64_t code[LONGEST_INSTRUCTION + 1];
    uint32_t next = words < LONGEST_INSTRUCTION ? words : LONGEST_INSTRUCTION;
    if (!memory_read(vm->memory, iseq->code + (words - next) * sizeof *code, code,
                     (next + 1) * sizeof *code))
        return false;
    uint32_t previous = next - 1;
    while (previous > 0 && !is_instruction(code[previous], code[next]))
        previous--;
    *boundary = (struct ruby_line_boundary){{line, code[previous]}, {next_line, code[next]}};
    return true;
}
