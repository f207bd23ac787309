/* The length and the operands of an x86-64 instruction, by the opcode maps of Intel's manual. */
#include "decode.h"
#include "rbsample/arch/instruction.h"

/*
 * What follows each opcode. A capital has a ModRM byte first.
 *     . M  nothing more           b B  a byte            w  two bytes      e  three bytes
 *     z Z  four bytes, or two after the prefix 66        v  the same, or eight after REX.W
 *     d    four bytes             q  eight bytes         T U  like B and Z for `test`, else like M
 *     p    it is a prefix         x  it is invalid       V  it begins a VEX or EVEX prefix
 */
static const char plain_operands[] = "MMMMbzxxMMMMbzxx"
                                     "MMMMbzxxMMMMbzxx"
                                     "MMMMbzpxMMMMbzpx"
                                     "MMMMbzpxMMMMbzpx"
                                     "pppppppppppppppp"
                                     "................"
                                     "xxVMppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBMMMMMMMMMMMM"
                                     "..........x....."
                                     "qqqq....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.VVBZe.w..bx."
                                     "MMMMxxx.MMMMMMMM"
                                     "bbbbbbbbddxb...."
                                     "p.pp..TU......MM";
static const char escaped_operands[] = "MMMMx.....x.xM.B"
                                       "MMMMMMMMMMMMMMMM"
                                       "MMMMxxxxMMMMMMMM"
                                       "......x.MxBxxxxx"
                                       "MMMMMMMMMMMMMMMM"
                                       "MMMMMMMMMMMMMMMM"
                                       "MMMMMMMMMMMMMMMM"
                                       "BBBBMMM.MMxxMMMM"
                                       "dddddddddddddddd"
                                       "MMMMMMMMMMMMMMMM"
                                       "...MBMxx...MBMMM"
                                       "MMMMMMMMMMBMMMMM"
                                       "MMBMBBBM........"
                                       "MMMMMMMMMMMMMMMM"
                                       "MMMMMMMMMMMMMMMM"
                                       "MMMMMMMMMMMMMMMM";

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};

struct reader {
    const uint8_t *code;
    size_t size;
    size_t at; /* beyond `size` once it has run out */
    unsigned rex;
    bool is_narrow;
};

static unsigned next_byte(struct reader *reader)
{
    size_t at = reader->at++;
    return at < reader->size ? reader->code[at] : 0;
}

static int64_t next_number(struct reader *reader, unsigned size)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)next_byte(reader) << 8 * i;
    uint64_t sign = size ? (uint64_t)1 << (8 * size - 1) : 0;
    return (int64_t)((value ^ sign) - sign);
}

static unsigned extended(const struct reader *reader, unsigned field, unsigned rex_bit)
{
    return (field & 7) | (reader->rex & rex_bit ? 8 : 0);
}

static char read_vector_opcode(struct reader *reader, unsigned first)
{
    unsigned second = next_byte(reader);
    unsigned map = first == 0xc5 ? 1 : second & 7;
    if (first != 0xc5)
        reader->at += first == 0xc4 ? 1 : 2;
    unsigned opcode = next_byte(reader);
    if (map == 1 && opcode == 0x77) /* vzeroupper */
        return '.';
    return map == 3 || (map == 1 && escaped_operands[opcode] == 'B') ? 'B' : 'M';
}

/* Gives the letter for its operands. */
static char read_opcode(struct reader *reader, struct x86_64_fields *fields)
{
    unsigned byte = next_byte(reader);
    for (; plain_operands[byte] == 'p'; byte = next_byte(reader)) {
        reader->rex = (byte & 0xf0) == 0x40 ? byte : 0;
        reader->is_narrow |= byte == 0x66;
    }
    fields->opcode = plain_operands[byte] == 'V' ? OPCODE_VECTOR : byte;
    fields->base = extended(reader, byte, REX_B);
    if (fields->opcode == OPCODE_VECTOR)
        return read_vector_opcode(reader, byte);
    if (byte != 0x0f)
        return plain_operands[byte];
    byte = next_byte(reader);
    fields->opcode = OPCODE_ESCAPED | byte;
    if (byte == 0x38 || byte == 0x3a) /* these have a third byte */
        reader->at++;
    return escaped_operands[byte];
}

static void read_modrm(struct reader *reader, struct x86_64_fields *fields)
{
    unsigned modrm = next_byte(reader);
    unsigned mode = modrm >> 6;
    fields->operation = modrm >> 3 & 7;
    fields->reg = extended(reader, modrm >> 3, REX_R);
    fields->base = extended(reader, modrm, REX_B);
    fields->is_memory = mode != 3;
    if (!fields->is_memory)
        return;
    bool has_sib = (modrm & 7) == ENCODED_SP;
    unsigned sib = has_sib ? next_byte(reader) : 0;
    bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == ENCODED_BP;
    if (has_no_base)
        fields->base = has_sib ? BASE_OTHER : BASE_NEXT_INSTRUCTION;
    else if (has_sib && extended(reader, sib >> 3, REX_X) != ENCODED_SP)
        fields->base = BASE_OTHER;
    else if (has_sib)
        fields->base = extended(reader, sib, REX_B);
    fields->displacement = next_number(reader, mode == 2 || has_no_base ? 4 : mode);
}

static unsigned immediate_size(const struct reader *reader, char operands, bool is_test)
{
    unsigned usual = reader->is_narrow && !(reader->rex & REX_W) ? 2 : 4;
    switch (operands) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'q':
        return 8;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return reader->rex & REX_W ? 8 : usual;
    case 'T':
        return is_test ? 1 : 0;
    case 'U':
        return is_test ? usual : 0;
    default:
        return 0;
    }
}

bool x86_64_decode(const uint8_t *code, size_t size, struct x86_64_fields *fields)
{
    struct reader reader = {.code = code,
                            .size = size < INSTRUCTION_SIZE_LIMIT ? size : INSTRUCTION_SIZE_LIMIT};
    *fields = (struct x86_64_fields){0};
    char operands = read_opcode(&reader, fields);
    if (operands >= 'A' && operands <= 'Z')
        read_modrm(&reader, fields);
    fields->immediate =
        next_number(&reader, immediate_size(&reader, operands, fields->operation < 2));
    fields->size = reader.at;
    return operands != 'x' && reader.at <= reader.size;
}
