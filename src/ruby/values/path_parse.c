/* Parsing a path. */
#include "path.h"
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"

#include <ctype.h>

enum {
    MOST_STEPS = 32,
    MOST_DIGITS = 9
};

struct parser {
    const char *rest;
    const char *expected; /* what should have come at `rest`, once parsing has failed */
};

static bool fail(struct parser *parser, const char *expected)
{
    parser->expected = expected;
    return false;
}

static bool accept(struct parser *parser, const char *text)
{
    bool is_next = text_starts_with(parser->rest, text);
    parser->rest += is_next ? strlen(text) : 0;
    return is_next;
}

static bool is_name_character(char character)
{
    unsigned char byte = (unsigned char)character;
    return byte == '_' || isalnum(byte) || !isascii(byte);
}

/* The name begins `prefix` bytes back, and may end in one of `suffixes`. */
static bool parse_name(struct parser *parser, size_t prefix, const char *suffixes, char **name)
{
    const char *end = parser->rest;
    if (!is_name_character(*end) || isdigit((unsigned char)*end))
        return fail(parser, "a name");
    while (is_name_character(*end))
        end++;
    end += *end && strchr(suffixes, *end);
    *name = xstrndup(parser->rest - prefix, (size_t)(end - parser->rest) + prefix);
    parser->rest = end;
    return true;
}

static bool parse_number(struct parser *parser, int64_t *number)
{
    size_t digits = strspn(parser->rest, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS)
        return fail(parser, digits ? "a smaller number" : "a number");
    *number = strtol(parser->rest, NULL, 10);
    parser->rest += digits;
    return true;
}

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

/* There are no escapes. A key with one kind of quote in it goes between the other kind. */
static bool parse_quoted(struct parser *parser, char **text)
{
    const char *start = parser->rest + 1;
    parser->rest = strchrnul(start, start[-1]);
    if (!*parser->rest)
        return fail(parser, "a closing quote");
    *text = xstrndup(start, (size_t)(parser->rest++ - start));
    return true;
}

static bool parse_subscript(struct parser *parser, struct step *step)
{
    if (accept(parser, ":")) {
        step->kind = STEP_SYMBOL_KEY;
        return is_quote(*parser->rest) ? parse_quoted(parser, &step->name)
                                       : parse_name(parser, 0, "?!", &step->name);
    }
    if (is_quote(*parser->rest)) {
        step->kind = STEP_STRING_KEY;
        return parse_quoted(parser, &step->name);
    }
    step->kind = STEP_ELEMENT;
    bool is_negative = accept(parser, "-");
    if (!is_negative && !isdigit((unsigned char)*parser->rest))
        return fail(parser, "a key in quotes, a :symbol or a number");
    if (!parse_number(parser, &step->index))
        return false;
    step->index = is_negative ? -step->index : step->index;
    return true;
}

static bool parse_step(struct parser *parser, struct step *step)
{
    if (accept(parser, "["))
        return parse_subscript(parser, step) && (accept(parser, "]") || fail(parser, "`]`"));
    if (accept(parser, ".@")) {
        step->kind = STEP_IVAR;
        return parse_name(parser, strlen("@"), "", &step->name);
    }
    if (!accept(parser, "."))
        return fail(parser, "`.` or `[`");
    if (!parse_name(parser, 0, "?!", &step->name))
        return false;
    step->kind = strcmp(step->name, "class") == 0 ? STEP_CLASS : STEP_MEMBER;
    return true;
}

static bool parse_start(struct parser *parser, struct step *step)
{
    if (accept(parser, "argument(")) {
        step->kind = STEP_ARGUMENT;
        return parse_number(parser, &step->index) && (accept(parser, ")") || fail(parser, "`)`"));
    }
    /* A capital starts a constant, which no frame holds. */
    if (isupper((unsigned char)*parser->rest) || !parse_name(parser, 0, "", &step->name))
        return fail(parser, "`self`, a local variable or `argument(N)`");
    step->kind = strcmp(step->name, "self") == 0 ? STEP_SELF : STEP_LOCAL;
    return true;
}

static bool parse_steps(struct parser *parser, struct ruby_path *path)
{
    vec_push(&path->steps, (struct step){0});
    bool is_parsed = parse_start(parser, path->steps.items);
    while (is_parsed && *parser->rest) {
        if (path->steps.count == MOST_STEPS)
            return fail(parser, "no more steps");
        vec_push(&path->steps, (struct step){0});
        is_parsed = parse_step(parser, vec_last(&path->steps));
    }
    return is_parsed;
}

struct ruby_path *ruby_path_parse(const char *text, struct error *error)
{
    struct parser parser = {.rest = text};
    struct ruby_path *path = xcalloc(1, sizeof *path);
    if (parse_steps(&parser, path))
        return path;
    ruby_path_free(path);

    SCOPED_FREE char *whole = text_clean_name(text, strlen(text));
    SCOPED_FREE char *good = text_clean_name(text, (size_t)(parser.rest - text));
    if (*good)
        error_set(error, "the path `%.300s` needs %s after `%.300s`", whole, parser.expected, good);
    else
        error_set(error, "the path `%.300s` must start with %s", whole, parser.expected);
    error_remedy(error, "Write it like self.@request.@env[\"PATH_INFO\"], job[:args][0].class or "
                        "argument(0). A path calls no method.");
    return NULL;
}

void ruby_path_free(struct ruby_path *path)
{
    vec_each (step, &path->steps)
        free(step->name);
    vec_free(&path->steps);
    free(path);
}
