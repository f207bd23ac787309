/* Output through one buffer, and through zlib when it is to be gzipped. */
#include "rbsample/report/output/sink.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/amount.h"
#include "rbsample/base/file.h"
#include "rbsample/report/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum {
    BUFFER_SIZE = 64 << 10,
    GZIP_WINDOW = MAX_WBITS + 16,
    /* On long columns of numbers, zlib's default level takes several times as long. */
    GZIP_LEVEL = 3,
};

struct report_sink {
    int fd;
    int failure; /* the first errno */
    uint64_t limit;
    uint64_t size; /* so far, before compression */
    bool is_past_limit;
    bool is_measuring; /* what leaves the buffer is dropped */
    bool gzip;
    z_stream stream;
    size_t used;
    uint8_t buffer[BUFFER_SIZE];
    uint8_t compressed[BUFFER_SIZE];
};

struct report_sink *sink_open(int fd, bool gzip, uint64_t limit)
{
    struct report_sink *sink = xcalloc(1, sizeof *sink);
    sink->fd = fd;
    sink->limit = limit ? limit : REPORT_MAX_OUTPUT;
    /* Nobody can see a file that has no name yet, so it may be given up half written. */
    struct stat status;
    sink->is_measuring = fstat(fd, &status) != 0 || status.st_nlink > 0;
    sink->gzip = gzip && deflateInit2(&sink->stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW,
                                      MAX_MEM_LEVEL - 1, Z_DEFAULT_STRATEGY) == Z_OK;
    if (gzip && !sink->gzip)
        sink->failure = ENOMEM;
    return sink;
}

static void write_out(struct report_sink *sink, const uint8_t *bytes, size_t size)
{
    if (!sink->failure && !file_write_all(sink->fd, bytes, size))
        sink->failure = errno;
}

static void drain(struct report_sink *sink, int flush)
{
    if (sink->is_measuring || sink->is_past_limit) {
        sink->used = 0;
        return;
    }
    z_stream *stream = &sink->stream;
    stream->next_in = sink->buffer;
    stream->avail_in = (uInt)sink->used;
    if (!sink->gzip)
        write_out(sink, sink->buffer, sink->used);
    sink->used = 0;
    while (sink->gzip && !sink->failure) {
        stream->next_out = sink->compressed;
        stream->avail_out = BUFFER_SIZE;
        (void)deflate(stream, flush);
        write_out(sink, sink->compressed, BUFFER_SIZE - stream->avail_out);
        if (stream->avail_out > 0)
            break;
    }
}

bool sink_has_failed(const struct report_sink *sink)
{
    return sink->failure || sink->is_past_limit;
}

bool sink_expect(struct report_sink *sink, uint64_t size)
{
    sink->is_past_limit |= size > sink->limit - sink->size;
    return !sink_has_failed(sink);
}

bool sink_needs_repeat(struct report_sink *sink)
{
    bool dropped = sink->is_measuring && sink->size > sink->used;
    sink->is_measuring = false;
    if (!dropped || sink_has_failed(sink))
        return false;
    sink->size = sink->used = 0;
    return true;
}

bool sink_close(struct report_sink *sink, const char *name, struct error *error)
{
    SCOPED_FREE struct report_sink *owned = sink;
    drain(sink, Z_FINISH);
    if (sink->gzip)
        (void)deflateEnd(&sink->stream);
    if (sink->failure)
        return error_set(error, "cannot write %s: %s", name, strerror(sink->failure));
    if (!sink->is_past_limit)
        return true;
    SCOPED_FREE char *limit = amount_format_size(sink->limit);
    error_set(error, "cannot write %s: it would be larger than the limit of %s", name, limit);
    error->is_limit = true;
    return error_remedy(error,
                        "Raise it with --max-output, or choose another format or a shorter time.");
}

void sink_bytes(struct report_sink *sink, const void *bytes, size_t size)
{
    if (!sink_expect(sink, size))
        return;
    sink->size += size;
    for (const uint8_t *next = bytes; size > 0;) {
        if (sink->used == BUFFER_SIZE)
            drain(sink, Z_NO_FLUSH);
        size_t part = size < BUFFER_SIZE - sink->used ? size : BUFFER_SIZE - sink->used;
        memcpy(sink->buffer + sink->used, next, part);
        sink->used += part;
        next += part;
        size -= part;
    }
}

void sink_text(struct report_sink *sink, const char *text)
{
    sink_bytes(sink, text, strlen(text));
}

void sink_format(struct report_sink *sink, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        sink->failure = ENOMEM;
        return;
    }
    sink_bytes(sink, text, (size_t)length);
    free(text);
}

void sink_integer(struct report_sink *sink, int64_t value)
{
    sink_decimal(sink, value, 0);
}

/* By hand, since printf would be most of the cost of a column with millions of rows. */
void sink_decimal(struct report_sink *sink, int64_t value, unsigned places)
{
    char digits[48];
    char *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    for (; places > 0 && rest % 10 == 0; places--)
        rest /= 10;
    for (; places > 0; places--, rest /= 10)
        *--first = (char)('0' + rest % 10);
    if (first < digits + sizeof digits)
        *--first = '.';
    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0)
        *--first = '-';
    sink_bytes(sink, first, (size_t)(digits + sizeof digits - first));
}

void sink_escaped(struct report_sink *sink, const char *text, const char *special,
                  const char *const *replacements)
{
    while (!sink_has_failed(sink)) {
        size_t plain = strcspn(text, special);
        sink_bytes(sink, text, plain);
        if (!text[plain])
            return;
        sink_text(sink, replacements[strchr(special, text[plain]) - special]);
        text += plain + 1;
    }
}
