/* Buffered output, plain or gzipped. A failure is remembered, and reported on closing. */
#pragma once

#include "rbsample/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct report_sink;

/*
 * The caller keeps `fd`. `limit` is in bytes before compression, and zero means REPORT_MAX_OUTPUT.
 *
 * Output past the limit must not be seen even in part, and what went into a pipe cannot be taken
 * back. So a long output may first be only measured, and every user of a sink writes in a loop:
 *
 *     do
 *         write_everything(sink);
 *     while (sink_needs_repeat(sink));
 */
struct report_sink *sink_open(int fd, bool gzip, uint64_t limit);
bool sink_needs_repeat(struct report_sink *sink);
/* Says that at least this much is to come, to fail without making it. False if the sink failed. */
bool sink_expect(struct report_sink *sink, uint64_t size);
/* Nothing more will be written, so a long loop may stop. */
bool sink_has_failed(const struct report_sink *sink);
/* Writes what is left and frees the sink. `name` is for the error. */
bool sink_close(struct report_sink *sink, const char *name, struct error *error);

void sink_bytes(struct report_sink *sink, const void *bytes, size_t size);
void sink_text(struct report_sink *sink, const char *text);
void sink_format(struct report_sink *sink, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void sink_integer(struct report_sink *sink, int64_t value);
/* Writes `value / 10^places` exactly, with no trailing zeros. */
void sink_decimal(struct report_sink *sink, int64_t value, unsigned places);
/* Writes text with each of the `special` characters replaced by its entry in `replacements`. */
void sink_escaped(struct report_sink *sink, const char *text, const char *special,
                  const char *const *replacements);
