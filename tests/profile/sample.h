/*
 * A made-up recording whose every number is known. Times are in ticks of 1 ms.
 *
 * Process 100, "shop server":
 *   main      0-100  running   <main>, Shop#checkout:7, Shop#total:3     label "GET /cart"
 *           100-140  native    <main>, Shop#checkout:8, Zlib.deflate, [call_cfunc], deflate; label
 *           140-160  gc        <main>, Shop#checkout:8, (garbage collection); a minor, then a major
 *           160-190  running   <main>, Tree#walk three times (gem "tree"); one waiter
 *           190-490  sleep     <main>, Kernel#sleep
 *   worker    0-160  io        block in <main>, IO#read
 *           160-190  gvl-wait  block in <main>, Set#add (standard library)
 *           190-240  running   the same, at half a tick of CPU time each
 * Process 200, with no title:
 *   main      0-10   running   <main>, SAMPLE_ODD_NAME
 */
#pragma once

#include "rbsample/profile/format/writer.h"
#include "rbsample/profile/profile.h"

#define SAMPLE_START (1700000000 * SECOND)
#define SAMPLE_ODD_NAME "Odd#<=>; \"é\" \\ |<script>"
/* The text of /srv/shop/shop.rb. */
#define SAMPLE_SOURCE                                                                        \
    "class Shop\n  def total\n    prices.sum # in €\n  end\n\n  def checkout\n    total\n" \
    "    Zlib.deflate(receipt)\n  end\nend\nShop.new.checkout\nTree.new.walk\nsleep 0.3\n"

enum {
    SAMPLE_WALL_MS = 740,
    SAMPLE_CPU_MS = 225,
};

/* A recording being written in the test's folder, with one process and its main thread. */
struct draft {
    int fd;
    const char *path;
    struct profile_writer *writer;
    process_id process;
    thread_id thread; /* the one that spans are added to */
    nanoseconds time; /* when the next span starts */
};

struct draft draft_open(const char *name, nanoseconds start);
/* Adds a Ruby frame. */
stack_id draft_call(const struct draft *draft, stack_id caller, const char *name, const char *path,
                    line_number line);
stack_id draft_call_c(const struct draft *draft, stack_id caller, const char *name);
/* Adds `count` copies of a span, one after the other. Its `wall` defaults to one tick. */
void draft_spans(struct draft *draft, unsigned count, struct profile_span span);
void draft_flush(const struct draft *draft);
/* Gives the path. */
const char *draft_finish(struct draft *draft);

/* Writes the recording above in the test's folder, shifted by `delay`. Gives its path. */
const char *sample_write(const char *name, nanoseconds delay);
/* Fails the test unless it loads. The caller frees it. */
struct profile *sample_load(const char *path, const struct profile_filter *filter);
/* A file's bytes, which last as long as the test. */
uint8_t *bytes_read(const char *path, size_t *size);
const char *bytes_write(const char *name, const void *bytes, size_t size);
