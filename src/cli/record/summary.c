/* The closing words of `record`. */
#include "../cli.h"
#include "rbsample/base/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

char *cli_quote_path(const char *path)
{
    SCOPED_FREE char *clean = text_clean_name(path, strlen(path));
    if (!strpbrk(clean, " \"$&'()*;<>?[\\]`{|}~#!"))
        return xstrdup(clean);
    VEC(char) text = {0};
    vec_push(&text, '\'');
    for (const char *next = clean; *next; next++) {
        size_t size = *next == '\'' ? 4 : 1;
        memcpy(vec_extend(&text, size), size > 1 ? "'\\''" : next, size);
    }
    vec_push(&text, '\'');
    vec_push(&text, '\0');
    return text.items;
}

void cli_summary(const struct profile *profile, const char *recording, const char *output)
{
    struct error ignored;
    (void)fputs("\n", stderr);
    (void)report_write_summary(profile, STDERR_FILENO, cli_wants_colour(STDERR_FILENO), &ignored);
    SCOPED_FREE char *name = cli_quote_path(recording);
    (void)fputs("\n", stderr);
    if (output) {
        SCOPED_FREE char *output_name = cli_quote_path(output);
        bool firefox = report_format_of_path(output) == report_format_named("firefox");
        (void)fprintf(stderr, "Profile:   %s%s\n", output_name,
                      firefox ? " (opens at https://profiler.firefox.com)" : "");
    }
    (void)fprintf(stderr,
                  "Recording: %s\n"
                  "Read on with `rbsample report %s`, or in a browser with `rbsample view %s`.\n",
                  name, name, name);
}
