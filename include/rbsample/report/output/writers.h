/* The writer of each format, and what several of them need. */
#pragma once

#include "rbsample/report/output/sink.h"
#include "rbsample/report/report.h"

typedef void report_writer(struct report_sink *sink, const struct profile *profile,
                           const struct report_options *options, const char *name);

report_writer callgrind_write;
report_writer collapsed_write;
report_writer dot_write;
report_writer firefox_write;
report_writer flamegraph_write;
report_writer markdown_write;
report_writer pprof_write;
report_writer rows_write;
report_writer speedscope_write;
report_writer stackprof_write;
report_writer text_write;
report_writer trace_write;

/* Turns times into whole intervals, carrying each remainder so that the sum stays right. */
struct rounding {
    nanoseconds unit;
    nanoseconds sum;
};

/* For a measure of time, the unit is an interval; for the others, an object or a byte. */
struct rounding rounding_for(const struct profile *profile, enum profile_measure measure);
uint64_t rounding_add(struct rounding *rounding, nanoseconds time);

/* The call tree with its costs in whole intervals, for the formats that count samples. */
struct profile_tree report_counted_tree(const struct profile *profile,
                                        enum profile_measure measure);

/* What was profiled: the first process's title, or "Ruby". */
const char *report_title(const struct profile *profile);
/* A thread's name, with its process's title if it is the main one. The caller frees it. */
char *report_thread_title(const struct profile *profile, const struct profile_thread *thread);
/* Before Ruby 3.3, code given to `eval` does not say whose it is. */
bool report_func_is_placeless(const struct profile *profile, const struct profile_func *func);
/* A function's source file, or else its library; "" if it has neither. */
const char *report_func_file(const struct profile *profile, const struct profile_func *func);
