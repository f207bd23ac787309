/* A comparison as JSON. */
#include "comparison.h"
#include "rbsample/report/output/json_out.h"

#include <math.h>

static json_t *rounded(double value)
{
    return json_real(round(value * 1000) / 1000);
}

const char *diff_verdict_name(enum diff_verdict verdict)
{
    static const char *const names[] = {[VERDICT_PASS] = "pass",
                                        [VERDICT_INCONCLUSIVE] = "inconclusive",
                                        [VERDICT_REGRESSION] = "regression"};
    return names[verdict];
}

static json_t *describe_row(const struct diff *diff, const struct diff_row *row)
{
    static const char *const findings[] = {
        [FINDING_REGRESSION] = "regression", [FINDING_UNSETTLED] = "inconclusive",
        [FINDING_WITHIN] = "pass",           [FINDING_SMALL] = "small",
        [FINDING_MOVED] = "moved",
    };
    json_t *object = json_object();
    if (row->method) {
        const struct diff_method *method = &diff->methods.items[row->method];
        json_object_update_new(
            object,
            json_pack("{ss ss sI ss?}", "name", diff_row_name(diff, row), "path",
                      diff_text(diff, method->path), "line", (json_int_t)method->line, "mostly_in",
                      method->through ? diff_text(diff, method->through->edge.callee) : NULL));
    }
    double base = row->time[SIDE_BASE];
    json_t *change = base > 0 ? rounded(100 * row->growth / base) : NULL;
    json_t *interval =
        base > 0 && diff->tested
            ? json_pack("[oo]", rounded(100 * row->least / base), rounded(100 * row->most / base))
            : NULL;
    json_object_update_new(
        object,
        json_pack("{so so so? so? so? ss ss}", "base_ms", rounded(base), "new_ms",
                  rounded(row->time[SIDE_NEW]), "change_percent", change, "interval_percent",
                  interval, "p_value", diff->tested ? json_real(row->p_value) : NULL, "basis",
                  row->relative ? "relative" : "absolute", "finding", findings[row->finding]));
    return object;
}

void diff_write_json(struct report_sink *sink, const struct diff *diff)
{
    json_t *needed = diff->runs_needed ? json_integer((json_int_t)diff->runs_needed) : NULL;
    sink_text(sink, "{");
    json_out_members(
        sink, json_pack("{ss so sI sI sb so? so}", "verdict", diff_verdict_name(diff->verdict),
                        "threshold_percent", rounded(100 * diff->threshold), "base_runs",
                        (json_int_t)diff->runs[SIDE_BASE].count, "new_runs",
                        (json_int_t)diff->runs[SIDE_NEW].count, "paired", diff->paired,
                        "runs_needed", needed, "total", describe_row(diff, &diff->total)));
    sink_text(sink, ",\n");
    struct json_list list = json_list_open(sink, "rows");
    vec_each (row, &diff->rows) {
        sink_text(json_list_item(&list), "\n");
        json_out_value(sink, describe_row(diff, row));
    }
    json_list_close(&list);
    sink_text(sink, "}\n");
}
