/*
 * A segment of a path is kept only if it reads as words that a programmer would choose. Slugs read
 * so too, which is why the segments that may follow one beginning are limited.
 */
#include "rbsample/record/labels/routes.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    DEEPEST_ROUTE = 8,
    LONGEST_SEGMENT = 40,
    LONGEST_WORD = 18,
    MOST_WORDS = 5,
    MOST_CONSONANTS = 5, /* in a row, as in "lengths" */
    SHORTEST_HEX = 7,    /* "facade" is a word */
};

static const char LOWER[] = "abcdefghijklmnopqrstuvwxyz";
static const char DIGITS[] = "0123456789";

static const char *find_word(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words;
}

static bool is_pronounceable(const char *word, size_t length)
{
    size_t consonants = 0;
    for (size_t i = 0; i < length && consonants <= MOST_CONSONANTS; i++)
        consonants = strchr("aeiouy", tolower((unsigned char)word[i])) ? 0 : consonants + 1;
    return consonants <= MOST_CONSONANTS;
}

/* The length of the word at the start, such as "orders", "Items" or "v2"; zero for none. */
static size_t word_length(const char *text)
{
    size_t capital = *text >= 'A' && *text <= 'Z';
    size_t letters = capital + strspn(text + capital, LOWER);
    size_t digits = strspn(text + letters, DIGITS);
    bool is_version = letters == 1 && *text == 'v' && digits <= 2;
    bool is_name =
        digits == 1 && (text_starts_with(text, "oauth2") || text_starts_with(text, "s3"));
    if (letters < 1 + 2 * capital || letters > LONGEST_WORD ||
        strspn(text, "abcdef") >= SHORTEST_HEX || !is_pronounceable(text, letters) ||
        (digits && ((!is_version && !is_name) || isalpha((unsigned char)text[letters + digits]))))
        return 0;
    return letters + digits;
}

static bool is_words(const char *segment)
{
    if (strlen(segment) > LONGEST_SEGMENT)
        return false;
    segment += *segment == '.' || *segment == '_';
    for (size_t words = 0; words < MOST_WORDS; words++) {
        size_t length = word_length(segment);
        if (!length || !segment[length])
            return length > 0;
        segment += length + (segment[length] == '-' || segment[length] == '_');
    }
    return false;
}

/* It cuts `segment`. The caller frees the result. */
static char *segment_name(char *segment)
{
    static const char *const formats[] = {
        ".atom", ".css", ".csv", ".gif", ".htm", ".html", ".ico",  ".jpeg", ".jpg", ".js", ".json",
        ".pdf",  ".php", ".png", ".rss", ".svg", ".txt",  ".webp", ".xml",  ".zip", NULL,
    };
    char *dot = strrchr(segment, '.');
    const char *format = dot ? find_word(dot, formats) : NULL;
    if (format)
        *dot = '\0';
    return xasprintf("%s%s", is_words(segment) ? segment : ":id", format ? format : "");
}

/* The id of `parent` with one more segment, or zero if there is no room for it. */
static string_id extend(struct routes *routes, string_id parent, const char *segment)
{
    SCOPED_FREE char *route = xasprintf("%s/%s", strings_text(&routes->known, parent), segment);
    string_id id = strings_find(&routes->known, route);
    /* The root of a large application has many more. */
    uint32_t room = parent ? ROUTE_BRANCHES : 4 * ROUTE_BRANCHES;
    if (id)
        return id;
    if (routes->branches.count > ROUTE_LIMIT || routes->branches.items[parent] >= room) {
        routes->is_full |= !parent || routes->branches.count > ROUTE_LIMIT;
        return 0;
    }
    routes->branches.items[parent]++;
    vec_push(&routes->branches, 0);
    return strings_intern(&routes->known, route, NULL);
}

char *route_of_path(struct routes *routes, const char *path)
{
    if (!routes->branches.count)
        vec_push(&routes->branches, 0);
    SCOPED_FREE char *segments = xstrndup(path, strcspn(path, "?#;"));
    string_id route = 0;
    size_t depth = 0;
    for (char *rest, *each = strtok_r(segments, "/", &rest); each;
         each = strtok_r(NULL, "/", &rest)) {
        SCOPED_FREE char *name = segment_name(each);
        string_id longer = depth++ < DEEPEST_ROUTE ? extend(routes, route, name) : 0;
        if (!longer)
            return xasprintf("%s/*", strings_text(&routes->known, route));
        route = longer;
    }
    return xstrdup(route ? strings_text(&routes->known, route) : "/");
}

void routes_restart(struct routes *routes)
{
    if (!routes->is_full)
        return;
    routes_free(routes);
    *routes = (struct routes){0};
}

void routes_free(struct routes *routes)
{
    strings_free(&routes->known);
    vec_free(&routes->branches);
}

const char *route_verb(const char *method)
{
    static const char *const verbs[] = {
        "GET",   "POST",  "PUT",      "PATCH",     "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE",
        "QUERY", "MKCOL", "PROPFIND", "PROPPATCH", "COPY",   "MOVE", "LOCK",    "UNLOCK",  NULL,
    };
    const char *verb = find_word(method, verbs);
    return verb ? verb : "OTHER";
}
