/* Text from the target, in Markdown. */
#pragma once

#include "rbsample/report/output/sink.h"

/* Writes text so that none of it turns into markup, a link, a mention or an emoji. */
void markdown_write_text(struct report_sink *sink, const char *text);
