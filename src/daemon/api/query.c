/* Parsing parameters. No error quotes an unknown name, which may be a token with a slip in it. */
#include "query.h"
#include "rbsample/base/amount.h"
#include "rbsample/base/text.h"

#include <event2/http.h>
#include <limits.h>
#include <string.h>

static const nanoseconds DEFAULT_LAST = 60 * SECOND;
static const nanoseconds RECENT = SECOND * 3600 * 23;
static const nanoseconds DEFAULT_SECONDS = 30 * SECOND;

struct parameter {
    const char *name;
    enum query_kind kind;
    bool (*parse)(struct query *query, const char *value);
    const char *takes;
};

/* A NUL would hide what follows it, so it is kept as another control character. */
static char *decode(const char *text)
{
    size_t length;
    char *plain = evhttp_uridecode(text, true, &length);
    for (size_t i = 0; plain && i < length; i++) {
        if (!plain[i])
            plain[i] = '\x7f';
    }
    return plain ? plain : xstrdup("");
}

void query_read(struct query *query, const char *text)
{
    SCOPED_FREE char *copy = xstrdup(text ? text : "");
    char *rest = copy;
    for (char *value; (value = strsep(&rest, "&"));) {
        const char *name = strsep(&value, "=");
        if (*name || value)
            vec_push(&query->pairs, {decode(name), decode(value ? value : "")});
    }
}

const char *query_value(const struct query *query, const char *name)
{
    vec_each (pair, &query->pairs) {
        if (strcmp(pair->name, name) == 0)
            return pair->value;
    }
    return NULL;
}

void query_free(struct query *query)
{
    vec_each (pair, &query->pairs) {
        free(pair->name);
        free(pair->value);
    }
    vec_free(&query->pairs);
}

bool query_format_named(const char *name, struct query_format *format)
{
    static const char *const kinds[][3] = {
        {"flamegraph", "profile.html", "text/html; charset=utf-8"},
        {"svg", "profile.svg", "image/svg+xml"},
        {"pprof", "profile.pb.gz", "application/octet-stream"},
        {"rbsample", "profile.rbsample", "application/octet-stream"},
        {"firefox", "profile.json", "application/json"},
        {"speedscope", "profile.speedscope.json", "application/json"},
        {"trace", "profile.trace.json", "application/json"},
        {"stackprof", "profile.stackprof.json", "application/json"},
        {"json", "profile", "application/json"},
    };
    *format =
        (struct query_format){report_format_named(name), "profile", "text/plain; charset=utf-8"};
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        if (strcmp(kinds[i][0], name) != 0)
            continue;
        format->file_name = kinds[i][1];
        format->content_type = kinds[i][2];
        if (!format->report)
            format->report = report_format_of_path(format->file_name);
        return true;
    }
    return format->report != NULL;
}

/* Zero for anything but a whole number up to `highest`. */
static uint64_t count_of(const char *value, uint64_t highest)
{
    uint64_t count = strtoull(value, NULL, 10);
    return !value[strspn(value, "0123456789")] && count <= highest ? count : 0;
}

/* The word's index, or `count` if it is not among the first so many. */
static unsigned index_of(const char *value, const char *const *words, unsigned count)
{
    unsigned index = 0;
    while (index < count && strcmp(words[index], value) != 0)
        index++;
    return index;
}

static bool parse_moment(const char *value, nanoseconds *time)
{
    struct moment moment;
    nanoseconds now = clock_read(CLOCK_REALTIME);
    if (!moment_parse(value, &moment))
        return false;
    /* A plain number is in Unix seconds, and a time of day is the last such. */
    *time = moment.kind == MOMENT_OFFSET ? moment.value : moment_resolve(moment, now - RECENT, now);
    return moment.kind != MOMENT_OFFSET || !value[strspn(value, "0123456789.")];
}

static bool parse_last(struct query *query, const char *value)
{
    return amount_parse_duration(value, &query->last) && query->last > 0;
}

static bool parse_from(struct query *query, const char *value)
{
    return parse_moment(value, &query->filter.from);
}

static bool parse_to(struct query *query, const char *value)
{
    return parse_moment(value, &query->filter.to) && query->filter.to > 0;
}

static bool parse_seconds(struct query *query, const char *value)
{
    query->seconds = count_of(value, QUERY_MOST_SECONDS) * SECOND;
    return query->seconds > 0;
}

static bool parse_tags(struct query *query, const char *value)
{
    query->options.omitted_tags = ~0U;
    if (strcmp(value, "none") == 0)
        return true;
    SCOPED_FREE char *copy = xstrdup(value);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        enum report_tag tag = index_of(name, report_tag_names, TAG_OF_CLASS);
        if (tag == TAG_OF_CLASS)
            return false;
        query->options.omitted_tags &= ~(1U << tag);
    }
    return true;
}

static bool parse_pid(struct query *query, const char *value)
{
    query->filter.pid = (int)count_of(value, INT_MAX);
    return query->filter.pid > 0;
}

static bool parse_label(struct query *query, const char *value)
{
    query->filter.label = value;
    return *value;
}

static bool parse_thread(struct query *query, const char *value)
{
    query->filter.thread = value;
    return *value;
}

static bool parse_app(struct query *query, const char *value)
{
    query->filter.app = strcmp(value, "yes") == 0;
    return query->filter.app || strcmp(value, "no") == 0;
}

static bool parse_idle(struct query *query, const char *value)
{
    query->filter.no_idle = strcmp(value, "no") == 0;
    return query->filter.no_idle || strcmp(value, "yes") == 0;
}

/* The daemon samples time, and not memory. */
static bool parse_measure(struct query *query, const char *value)
{
    query->options.has_measure = true;
    query->options.measure = index_of(value, profile_measure_names, MEASURE_GC + 1);
    return query->options.measure <= MEASURE_GC;
}

static bool parse_format(struct query *query, const char *value)
{
    return query_format_named(value, &query->format);
}

static bool parse_key(struct query *query, const char *value)
{
    query->options.has_key = true;
    query->options.key = index_of(value, profile_key_names, KEY_PEER + 1);
    return query->options.key <= KEY_PEER;
}

static bool parse_limit(struct query *query, const char *value)
{
    query->options.limit = count_of(value, UINT32_MAX);
    return query->options.limit > 0;
}

static const struct parameter parameters[] = {
    {"last", QUERY_RANGE, parse_last, "a time such as 30s or 5m"},
    {"from", QUERY_RANGE, parse_from, "a time such as 15:18:00, in ISO 8601 or in Unix seconds"},
    {"to", QUERY_RANGE, parse_to, "a time such as 15:18:00, in ISO 8601 or in Unix seconds"},
    {"seconds", QUERY_SCRAPE, parse_seconds, "a whole number from 1 to 300"},
    {"tags", QUERY_SCRAPE, parse_tags,
     "none, or some of thread, pid, process, state and label, with commas between"},
    {"pid", QUERY_FILTER, parse_pid, "the id of a process"},
    {"label", QUERY_FILTER, parse_label, "a label or a glob"},
    {"thread", QUERY_FILTER, parse_thread, "a thread's name or a glob"},
    {"app", QUERY_FILTER, parse_app, "yes or no"},
    {"idle", QUERY_FILTER, parse_idle, "yes, or no to leave out threads that wait for work"},
    {"measure", QUERY_MEASURE, parse_measure, "wall, cpu, gvl-wait, gvl-blame or gc"},
    {"format", QUERY_FORMAT, parse_format,
     "text, markdown, json, flamegraph, svg, firefox, pprof, speedscope, collapsed, callgrind, "
     "trace, stackprof, dot or rbsample"},
    {"by", QUERY_FORMAT, parse_key,
     "method, line, file, gem, thread, process, state, label, query or peer"},
    {"limit", QUERY_FORMAT, parse_limit, "a number of rows"},
};

static bool refuse_unknown(unsigned kinds, struct error *error)
{
    error_set(error, "unknown parameter: this route takes token");
    for (size_t i = 0; i < ARRAY_COUNT(parameters); i++) {
        if (parameters[i].kind & kinds)
            error_set(error, "%s, %s", error->cause, parameters[i].name);
    }
    return false;
}

static bool parse_pair(struct query *query, const struct query_pair *pair, unsigned kinds,
                       struct error *error)
{
    for (size_t i = 0; i < ARRAY_COUNT(parameters); i++) {
        const struct parameter *parameter = &parameters[i];
        if (!(parameter->kind & kinds) || strcmp(parameter->name, pair->name) != 0)
            continue;
        /* Alloy and Parca add `seconds` once for each target that shares their `params`. */
        if (strcmp(query_value(query, pair->name), pair->value) != 0)
            return error_set(error, "%s is given twice, with different values", pair->name);
        return parameter->parse(query, pair->value) ||
               error_set(error, "%s takes %s", pair->name, parameter->takes);
    }
    return strcmp(pair->name, "token") == 0 || refuse_unknown(kinds, error);
}

static bool settle_range(struct query *query, struct error *error)
{
    struct profile_filter *filter = &query->filter;
    nanoseconds now = clock_read(CLOCK_REALTIME);
    bool has_from = query_value(query, "from");
    if (has_from && query->last)
        return error_set(error, "give last or from, not both");
    if (has_from && filter->to && filter->to <= filter->from)
        return error_set(error, "to must be later than from");
    if (has_from && filter->from >= now)
        return error_set(error, "from is in the future: it is %s here, or %llu in Unix seconds",
                         moment_text(now).text, (unsigned long long)(now / SECOND));
    if (!filter->to || filter->to > now)
        filter->to = now;
    nanoseconds last = query->last ? query->last : DEFAULT_LAST;
    if (!has_from)
        filter->from = filter->to > last ? filter->to - last : 0;
    return true;
}

bool query_settle(struct query *query, unsigned kinds, struct error *error)
{
    query->filter.absolute = true;
    query->seconds = DEFAULT_SECONDS;
    query_format_named("text", &query->format);
    vec_each (pair, &query->pairs) {
        if (!parse_pair(query, pair, kinds, error))
            return false;
    }
    if ((query->options.has_key || query->options.limit) &&
        !(query->format.report && query->format.report->table))
        return error_set(error, "by and limit are for the formats text, markdown and json");
    return !(kinds & QUERY_RANGE) || settle_range(query, error);
}
