/* Repairing text from the target. */
#include "rbsample/base/text.h"
#include "rbsample/base/vec.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef VEC(char) text_buffer;

size_t text_decode_utf8(const char *text, size_t left, uint32_t *point)
{
    const uint8_t *bytes = (const uint8_t *)text;
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = bytes[0];
    *point = lead;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || length > left)
        return 0;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *point = value;
    return length;
}

static void append(text_buffer *text, const char *bytes, size_t length)
{
    memcpy(vec_extend(text, length), bytes, length);
}

struct point_range {
    uint32_t first, last;
};

static bool is_among(uint32_t point, const struct point_range *ranges)
{
    while (ranges->last && ranges->last < point)
        ranges++;
    return ranges->last && ranges->first <= point;
}

/*
 * These hide text or turn it round: Unicode's Default_Ignorable_Code_Point, the separators of lines
 * and paragraphs, and the marks of interlinear annotation.
 */
static bool is_invisible(uint32_t point)
{
    static const struct point_range ranges[] = {
        {0xad, 0xad},       {0x34f, 0x34f},     {0x61c, 0x61c},
        {0x115f, 0x1160},   {0x17b4, 0x17b5},   {0x180b, 0x180f},
        {0x200b, 0x200f},   {0x2028, 0x202e},   {0x2060, 0x206f},
        {0x3164, 0x3164},   {0xfe00, 0xfe0f},   {0xfeff, 0xfeff},
        {0xffa0, 0xffa0},   {0xfff0, 0xfffb},   {0x1bca0, 0x1bca3},
        {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff}, {0}};
    return is_among(point, ranges);
}

/* Persian, the Indic scripts and emoji are spelled with joiners and selectors. ASCII never is. */
static bool shapes_last_character(const text_buffer *text, uint32_t point)
{
    static const struct point_range ranges[] = {{0x200c, 0x200d}, {0xfe0e, 0xfe0f}, {0}};
    return is_among(point, ranges) && text->count > 0 && (uint8_t)*vec_last(text) >= 0x80;
}

/* Appends the character at `bytes`, and gives how many bytes it took. */
static size_t append_character(text_buffer *text, const char *bytes, size_t left, bool source)
{
    uint32_t point;
    size_t length = text_decode_utf8(bytes, left, &point);
    bool layout = source && (point == '\n' || point == '\t');
    char escape[16];
    if (!layout && (point < 0x20 || (point >= 0x7f && point < 0xa0))) {
        append(text, escape, (size_t)snprintf(escape, sizeof escape, "\\x%02X", point));
    } else if (is_invisible(point) && !shapes_last_character(text, point)) {
        append(text, escape, (size_t)snprintf(escape, sizeof escape, "\\u{%04X}", point));
    } else if (length == 0) {
        char latin1[] = {(char)(0xc0 | point >> 6), (char)(0x80 | (point & 0x3f))};
        append(text, latin1, sizeof latin1);
    } else {
        append(text, bytes, length);
    }
    return length ? length : 1;
}

char *text_clean_name(const char *bytes, size_t length)
{
    static const char ellipsis[] = "…";
    text_buffer text = {0};
    size_t fits = 0; /* the last boundary that leaves room for the ellipsis */
    for (size_t at = 0; at < length && text.count <= TEXT_NAME_LIMIT;) {
        if (text.count + strlen(ellipsis) <= TEXT_NAME_LIMIT)
            fits = text.count;
        at += append_character(&text, bytes + at, length - at, false);
    }
    if (text.count > TEXT_NAME_LIMIT) {
        text.count = fits;
        append(&text, ellipsis, strlen(ellipsis));
    }
    vec_push(&text, '\0');
    return text.items;
}

char *text_clean_source(const char *bytes, size_t length)
{
    text_buffer text = {0};
    size_t at = length >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < length) {
        if (bytes[at] == '\r' && at + 1 < length && bytes[at + 1] == '\n')
            at++;
        at += append_character(&text, bytes + at, length - at, true);
    }
    vec_push(&text, '\0');
    return text.items;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t wanted = strlen(suffix);
    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
