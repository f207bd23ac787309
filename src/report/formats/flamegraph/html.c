/* The flame graph as one HTML file: page.html, with its style, its scripts and the data put in. */
#include "data.h"

#include <string.h>

/* The build makes these from the files in page/. */
extern const unsigned char embedded_page_html[];
extern const unsigned char embedded_flamegraph_css[];
extern const unsigned char embedded_flamegraph_js[];

/* Writes the page as far as a placeholder. Gives what follows that. */
static const char *write_up_to(struct report_sink *sink, const char *page, const char *placeholder)
{
    const char *found = strstr(page, placeholder);
    sink_bytes(sink, page, (size_t)(found - page));
    return found + strlen(placeholder);
}

void flamegraph_write_html(struct report_sink *sink, const struct flamegraph *graph)
{
    const char *rest = write_up_to(sink, (const char *)embedded_page_html, "/* style */");
    sink_text(sink, (const char *)embedded_flamegraph_css);
    rest = write_up_to(sink, rest, "/* data */");
    flamegraph_write_data(sink, graph);
    rest = write_up_to(sink, rest, "/* scripts */");
    sink_text(sink, (const char *)embedded_flamegraph_js);
    sink_text(sink, rest);
}
