/*
 * Escapes stop Markdown's own markup. But GitHub and GitLab look for addresses, mentions and
 * references in the rendered text, where escapes are gone, and pass over only code. So a word that
 * they would act on is written as code.
 */
#include "markdown.h"
#include "rbsample/base/alloc.h"

#include <ctype.h>
#include <string.h>

/* These end a word, since in a table a code span cannot hold all of them as they are. */
#define WORD_BREAKS " \\`|<>"

enum {
    SHORTEST_COMMIT = 7
};

static bool starts_emoji(const char *at)
{
    size_t length = strspn(at + 1, "abcdefghijklmnopqrstuvwxyz0123456789_+-");
    return *at == ':' && length > 0 && at[1 + length] == ':';
}

/* A plain number is left alone. */
static bool starts_commit(const char *at)
{
    size_t length = strspn(at, "0123456789abcdef");
    return length >= SHORTEST_COMMIT && strspn(at, "0123456789") < length &&
           !isalnum((unsigned char)at[length]);
}

static bool starts_reference(const char *at, bool follows_letter)
{
    if (strchr("#!%&$~", *at) && isdigit((unsigned char)at[1]))
        return true;
    if ((*at == '@' && at[1]) || strncmp(at, "://", 3) == 0 || starts_emoji(at))
        return true;
    return !follows_letter && (strncasecmp(at, "www.", 4) == 0 || starts_commit(at) ||
                               (strncasecmp(at, "GH-", 3) == 0 && isdigit((unsigned char)at[3])));
}

static bool is_live(const char *word)
{
    for (const char *at = word; *at; at++) {
        if (starts_reference(at, at > word && isalnum((unsigned char)at[-1])))
            return true;
    }
    return false;
}

void markdown_write_text(struct report_sink *sink, const char *text)
{
    static const char *const escapes[] = {"\\\\", "\\`", "\\*",   "\\_",  "\\[",  "\\]",  "\\|",
                                          "\\~",  "\\$", "&amp;", "&lt;", "&gt;", "&#64;"};
    while (*text && !sink_has_failed(sink)) {
        size_t length = strcspn(text, WORD_BREAKS);
        SCOPED_FREE char *word = xstrndup(text, length ? length : 1);
        if (is_live(word))
            sink_format(sink, "`%s`", word);
        else
            sink_escaped(sink, word, "\\`*_[]|~$&<>@", escapes);
        text += strlen(word);
    }
}
