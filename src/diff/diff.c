/* The formats of a comparison. */
#include "comparison.h"
#include "rbsample/base/text.h"

const char *const diff_format_names[DIFF_FORMAT_COUNT + 1] = {
    [DIFF_TEXT] = "text",
    [DIFF_MARKDOWN] = "markdown",
    [DIFF_JSON] = "json",
    [DIFF_FLAMEGRAPH] = "flamegraph",
};

bool diff_write(const struct diff *diff, const struct diff_options *options, int fd,
                const char *name, struct error *error)
{
    SCOPED(profile_free_scoped) struct profile *mean = NULL;
    if (options->format == DIFF_FLAMEGRAPH) {
        mean = diff_mean_profile(diff, options->max_memory, error);
        if (!mean)
            return false;
    }
    struct report_sink *sink = sink_open(fd, text_ends_with(name, ".gz"), options->max_output);
    do {
        if (mean)
            diff_write_flamegraph(sink, diff, mean, name);
        else if (options->format == DIFF_JSON)
            diff_write_json(sink, diff);
        else
            diff_write_page(sink, diff, options->format == DIFF_MARKDOWN, options->colour);
    } while (sink_needs_repeat(sink));
    return sink_close(sink, name, error);
}
