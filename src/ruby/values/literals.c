/* Mirrors flo_to_s(), rb_str_inspect() and sym_inspect(). */
#include "literals.h"
#include "rbsample/base/text.h"
#include "secrets.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

void literal_write_float(FILE *out, double real)
{
    if (!isfinite(real)) {
        (void)fputs(isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity", out);
        return;
    }
    /* The fewest digits that read back as the same number. */
    char text[32];
    int decimals = 0;
    for (; decimals < DBL_DECIMAL_DIG; decimals++) {
        (void)snprintf(text, sizeof text, "%.*e", decimals, real);
        if (strtod(text, NULL) == real)
            break;
    }
    const char *mark = strchr(text, 'e');
    int exponent = (int)strtol(mark + 1, NULL, 10);
    if (exponent < -4 || (exponent >= DBL_DIG && decimals <= exponent))
        (void)fprintf(out, "%.*s%s%s", (int)(mark - text), text, decimals ? "" : ".0", mark);
    else
        (void)fprintf(out, "%.*f", decimals > exponent ? decimals - exponent : 1, real);
}

/* Writes the character at `bytes`, and gives how many bytes it took. */
static size_t write_character(FILE *out, const char *bytes, size_t left, bool is_unicode)
{
    static const char controls[] = "\n\r\t\f\v\b\a\033";
    static const char letters[] = "nrtfvbae";
    uint32_t point;
    size_t length = text_decode_utf8(bytes, left, &point);
    const char *control = *bytes ? strchr(controls, *bytes) : NULL;
    bool interpolates = *bytes == '#' && left > 1 && bytes[1] && strchr("{$@", bytes[1]);
    if (control) {
        (void)fprintf(out, "\\%c", letters[control - controls]);
    } else if (*bytes == '"' || *bytes == '\\' || interpolates) {
        (void)fprintf(out, "\\%c", *bytes);
    } else if (length == 0 || point == 0x7f || (!is_unicode && (point < ' ' || point > '~'))) {
        (void)fprintf(out, "\\x%02X", (unsigned char)*bytes);
        return 1;
    } else if (point < ' ' || (point > '~' && point < 0xa0)) {
        (void)fprintf(out, "\\u%04X", point);
    } else {
        (void)fwrite(bytes, 1, length, out);
    }
    return length;
}

static void write_quoted(FILE *out, const struct ruby_text *text, size_t limit, bool masks)
{
    const char *bytes = text->bytes.items;
    size_t count = text->bytes.count;
    struct secret_extent secret;
    bool has_secret = masks && secret_find(bytes, count, 0, &secret);
    size_t at = 0;
    (void)fputc('"', out);
    while (at < count && at < limit) {
        if (has_secret && at >= secret.start) {
            (void)fputs(SECRET_MASK, out);
            at = secret.end;
            has_secret = secret_find(bytes, count, at, &secret);
        } else {
            at += write_character(out, bytes + at, count - at, text->encoding == RUBY_UTF_8);
        }
    }
    if (at < text->full_length)
        (void)fprintf(out, "…\" (%llu bytes)", (unsigned long long)text->full_length);
    else
        (void)fputc('"', out);
}

void literal_write_string(FILE *out, const struct ruby_text *text, size_t limit)
{
    write_quoted(out, text, limit, true);
}

/* Whether the rest of a name is an identifier, with at most one of `endings` after it. */
static bool is_identifier(const struct ruby_text *name, size_t from, const char *endings)
{
    const unsigned char *bytes = (const unsigned char *)name->bytes.items;
    size_t at = from;
    while (isalnum(bytes[at]) || bytes[at] == '_' ||
           (bytes[at] >= 0x80 && name->encoding == RUBY_UTF_8))
        at++;
    if (at == from || isdigit(bytes[from]))
        return false;
    return at + (bytes[at] && strchr(endings, bytes[at])) == name->full_length;
}

bool literal_is_plain_key(const struct ruby_text *name)
{
    return is_identifier(name, 0, "?!");
}

static bool is_operator(const struct ruby_text *name)
{
    static const char *const operators[] = {
        "+",  "-", "*",  "/",   "%",  "**", "+@", "-@", "==", "===", "!=", "=~",  "!~", "!", "<",
        "<=", ">", ">=", "<=>", "<<", ">>", "&",  "|",  "^",  "~",   "[]", "[]=", "`",  NULL};
    const char *const *each = operators;
    while (*each && (strlen(*each) != name->full_length || strcmp(*each, name->bytes.items) != 0))
        each++;
    return *each != NULL;
}

void literal_write_symbol(FILE *out, const struct ruby_text *name)
{
    const char *bytes = name->bytes.items;
    size_t sigils = text_starts_with(bytes, "@@") ? 2 : *bytes == '@' || *bytes == '$';
    (void)fputc(':', out);
    if (is_identifier(name, sigils, sigils ? "" : "?!=") || is_operator(name))
        (void)fputs(bytes, out);
    else
        write_quoted(out, name, name->bytes.count, false);
}
