/* Turning bytes of unknown origin into text that is safe to store and show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A line of source. Zero is unknown. `eval` may number lines from anywhere, below zero too. */
typedef int32_t line_number;

/* Longer names and paths are cut, and end in an ellipsis. */
enum {
    TEXT_NAME_LIMIT = 4096
};

/*
 * A name as one line of valid UTF-8, which the caller frees. Bytes that are not UTF-8 are read as
 * Latin-1. Control characters, which could drive a terminal, become escapes such as `\x1B`.
 * Invisible ones, which could hide text or turn it round, become escapes such as `\u{202E}`.
 */
char *text_clean_name(const char *bytes, size_t length);

/* The same for a source file: no limit, tabs and newlines stay, CRLF is LF and a BOM is dropped. */
char *text_clean_source(const char *bytes, size_t length);

/*
 * Converts from the named encoding, which may be cut anywhere past TEXT_NAME_LIMIT. The caller
 * frees it. NULL if the bytes are not in that encoding, or if this build cannot convert from it.
 */
char *text_to_utf8(const char *encoding, const char *bytes, size_t length, size_t *size);

/* The length of the well-formed UTF-8 sequence at `text`; or zero, with its first byte in `point`.
 */
size_t text_decode_utf8(const char *text, size_t left, uint32_t *point);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_base_name(const char *path);
