/* What an image's unwind tables (.eh_frame) say about the code at an address. */
#pragma once

#include "rbsample/arch/frames.h"
#include "rbsample/elf/image.h"

struct elf_extent {
    uint64_t address;
    uint64_t size;
};

/* How .eh_frame_hdr begins. A table of `count` functions, sorted by address, comes next. */
struct elf_frame_table_header {
    uint8_t version;
    uint8_t pointer_encoding;
    uint8_t count_encoding;
    uint8_t entry_encoding;
    int32_t pointer;
    uint32_t count;
};

struct elf_frame_table {
    uint64_t address;
    struct elf_frame_table_header header;
};

/* Fails unless the image has the whole table, in the one encoding that linkers use. */
bool elf_image_frame_table(struct elf_image *image, struct elf_frame_table *table);
/* The function whose unwind entry covers an address. Stripping does not remove these. */
bool elf_image_function_at(struct elf_image *image, uint64_t address, struct elf_extent *function);
/* Takes microseconds, so cache the answer. */
struct frame_rule elf_image_frame_rule(struct elf_image *image, uint64_t address);
/*
 * The same for code that the tables do not cover, worked out from its instructions. Unless that is
 * FRAME_UNKNOWN, it sets `function`, whose size may take in the next ones if they have no symbols.
 */
struct frame_rule elf_image_infer_rule(struct elf_image *image, uint64_t address,
                                       struct elf_extent *function);
