/* The `json` format: a ranking's rows, and how well the recording went. */
#include "deaths.h"
#include "labels.h"
#include "rbsample/profile/views/estimates.h"
#include "rbsample/profile/views/exact.h"
#include "rbsample/report/output/json_out.h"
#include "requires.h"
#include "threads.h"

static json_t *describe_estimate(const struct profile_estimate *estimate)
{
    return json_pack("{sI sI sI sb}", "low", (json_int_t)estimate->low, "high",
                     (json_int_t)estimate->high, "samples", (json_int_t)estimate->samples,
                     "enough_samples", estimate->is_sound);
}

/* `estimates` has one for each row, or is NULL. */
static void write_estimated_rows(struct report_sink *sink, const char *key,
                                 const struct profile_ranking *ranking,
                                 const struct profile_estimate *estimates,
                                 const struct report_options *options)
{
    sink_text(sink, ",\n");
    struct json_list list = json_list_open(sink, key);
    vec_each (row, &ranking->rows) {
        if (options->limit && list.count == options->limit)
            break;
        json_t *fields = json_pack("{ss so so}", "name", row->name, "self",
                                   json_amount(options->measure, row->cost.self), "total",
                                   json_amount(options->measure, row->cost.total));
        if (estimates)
            json_object_update_new(fields, describe_estimate(&estimates[list.count]));
        sink_text(json_list_item(&list), "\n");
        json_out_value(sink, fields);
    }
    json_list_close(&list);
}

static void write_rows(struct report_sink *sink, const char *key,
                       const struct profile_ranking *ranking, const struct report_options *options)
{
    write_estimated_rows(sink, key, ranking, NULL, options);
}

static void write_estimates(struct report_sink *sink, const struct profile *profile,
                            const struct report_options *options)
{
    SCOPED(profile_estimates_free)
    struct profile_estimates estimates =
        profile_estimates_of(profile, options->measure, options->key);
    sink_text(sink, ",");
    json_out_members(sink, describe_estimate(&estimates.total));
    if (options->measure == MEASURE_RESIDENT) {
        sink_text(sink, ",\"resident_growth\":");
        sink_integer(sink, profile_resident_growth(profile));
    }
    write_estimated_rows(sink, "rows", &estimates.ranking, estimates.rows, options);
}

static void write_method(struct report_sink *sink, const struct profile *profile,
                         const struct report_options *options)
{
    SCOPED(profile_tree_free)
    struct profile_tree tree = profile_tree_of(profile, options->measure, NULL);
    SCOPED(profile_method_free)
    struct profile_method method = profile_method_of(&tree, options->method);
    sink_text(sink, ",\n\"method\":{");
    json_out_members(sink, json_pack("{ss so so}", "name", options->method, "self",
                                     json_amount(options->measure, method.cost.self), "total",
                                     json_amount(options->measure, method.cost.total)));
    write_rows(sink, "callers", &method.callers, options);
    write_rows(sink, "callees", &method.callees, options);
    write_rows(sink, "lines", &method.lines, options);
    sink_text(sink, "}");
}

static json_t *describe_recording(const struct profile *profile)
{
    const struct profile_stats *stats = &profile->stats;
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"rate_hz", profile->header.rate},
        {"ticks", stats->ticks},
        {"missed_ticks", stats->missed_ticks},
        {"samples", stats->samples},
        {"lost_samples", stats->lost_samples},
        {"stops", stats->stops},
        {"cut_stacks", stats->cut_stacks},
        {"uncertain_stacks", stats->uncertain_stacks},
        {"failed_unwinds", stats->failed_unwinds},
        {"failed_weaves", stats->failed_weaves},
        {"without_native", stats->without_native},
        {"ring_overflows", stats->overflows},
        {"unread_labels", stats->unread_labels},
        {"allocation_samples", profile_object_count(profile)},
    };
    json_t *meta = json_object();
    vec_each (entry, &profile->meta)
        json_object_set_new(meta, profile_text(profile, entry->key),
                            json_string(profile_text(profile, entry->value)));
    json_t *recording =
        json_pack("{so so ss sb}", "duration_ms", json_milliseconds(stats->duration), "paused_ms",
                  json_milliseconds(stats->paused), "mode",
                  profile->header.mode == MODE_CPU ? "cpu" : "wall", "complete", profile->complete);
    for (size_t i = 0; i < ARRAY_COUNT(counts); i++)
        json_object_set_new(recording, counts[i].key, json_integer((json_int_t)counts[i].value));
    bool is_exact = profile->header.exact;
    json_object_update_new(
        recording,
        json_pack("{ss so? so? sI}", "capture", profile_capture_name(profile), "gvl_handoffs",
                  is_exact ? json_integer((json_int_t)stats->gvl_handoffs) : NULL, "collections",
                  is_exact ? json_integer((json_int_t)stats->collections) : NULL, "exact_failures",
                  (json_int_t)stats->exact_failures));
    json_object_set_new(recording, "meta", meta);
    json_object_set_new(recording, "deaths", deaths_json(profile));
    return recording;
}

static void write_member(struct report_sink *sink, const char *key, json_t *value)
{
    sink_format(sink, ",\n\"%s\":", key);
    json_out_value(sink, value);
}

void rows_write(struct report_sink *sink, const struct profile *profile,
                const struct report_options *options, const char *name)
{
    (void)name;
    SCOPED(profile_ranking_free)
    struct profile_ranking ranking = profile_ranking_of(profile, options->measure, options->key);
    enum profile_unit unit = profile_measure_unit(options->measure);
    sink_text(sink, "{");
    json_out_members(sink,
                     json_pack("{ss ss ss so}", "measure", profile_measure_names[options->measure],
                               "by", profile_key_names[options->key], "unit",
                               unit == UNIT_TIME ? "ms" : profile_unit_names[unit], "total",
                               json_amount(options->measure, ranking.total)));
    if (options->measure == MEASURE_RETAINED) {
        SCOPED(profile_totals_free) struct profile_totals totals = profile_totals_of(profile, 0);
        sink_text(sink, ",\"unexamined\":");
        sink_integer(sink, (int64_t)totals.sums[MEASURE_UNEXAMINED]);
    }
    if (profile_measure_is_estimated(options->measure))
        write_estimates(sink, profile, options);
    else
        write_rows(sink, "rows", &ranking, options);
    if (options->method)
        write_method(sink, profile, options);
    if (options->key == KEY_QUERY)
        write_member(sink, "repeated_queries", repeated_queries_json(profile));
    if (options->key == KEY_REQUIRE)
        write_member(sink, "tree", requires_json(profile, options->measure));
    write_member(sink, "gvl", gvl_json(profile));
    write_member(sink, "recording", describe_recording(profile));
    sink_text(sink, "}\n");
}
