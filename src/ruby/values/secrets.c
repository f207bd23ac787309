/* Names and texts that give a secret away. Masking too much does less harm than too little. */
#include "secrets.h"
#include "rbsample/base/text.h"
#include "rbsample/ruby/inspect.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_NAME = 127,
    LONGEST_HOST = 260 /* with its port */
};

static bool has_word(const char *name, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = name; (at = strcasestr(at, word)); at++) {
        const unsigned char *here = (const unsigned char *)at;
        bool starts = at == name || !isalpha(here[-1]) || (islower(here[-1]) && isupper(*here));
        const unsigned char *end = here + length + (here[length] == 's');
        if (starts && (!isalpha(*end) || (islower(end[-1]) && isupper(*end))))
            return true;
    }
    return false;
}

bool ruby_name_is_secret(const char *name)
{
    static const char *const parts[] = {
        "passw", "passphrase", "secret",    "token",   "credential",  "authoriz", "cookie",
        "crypt", "apikey",     "signature", "private", "certificate", "session",  "bearer",
        "_key",  "-key",       "card_num",  "credit",  NULL};
    /* These are also parts of harmless words, such as "author" and "mapping". */
    static const char *const words[] = {"pass", "pwd", "pw",  "auth", "salt", "otp", "pin",
                                        "ssn",  "cvv", "cvc", "jwt",  "dsn",  NULL};
    for (const char *const *part = parts; *part; part++) {
        if (strcasestr(name, *part))
            return true;
    }
    for (const char *const *word = words; *word; word++) {
        if (has_word(name, *word))
            return true;
    }
    return strstr(name, "Key") != NULL;
}

static bool is_in_name(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-' || byte == '%';
}

static size_t name_start(const char *text, size_t end)
{
    size_t start = end;
    while (start > 0 && is_in_name(text[start - 1]) && end - start < LONGEST_NAME)
        start--;
    return start;
}

static bool secret_name_ends_at(const char *text, size_t end)
{
    char name[LONGEST_NAME + 1];
    size_t start = name_start(text, end);
    memcpy(name, text + start, end - start);
    name[end - start] = '\0';
    return ruby_name_is_secret(name);
}

/* `at` is the "=" or ":" that follows the name, which may be in brackets or escaped quotes. */
static bool follows_secret_name(const char *text, size_t at)
{
    size_t end = at;
    while (end > 0 && text[end - 1] && strchr("\\\"'] ", text[end - 1]) && at - end < 5)
        end--;
    return secret_name_ends_at(text, end);
}

/* `at` is the space after a word of a command. */
static bool follows_secret_option(const char *text, size_t at)
{
    return text[name_start(text, at)] == '-' && text[at + strspn(text + at, " ")] != '-' &&
           secret_name_ends_at(text, at);
}

/* Of the word that starts an Authorization header's value, with its space. */
static size_t scheme_length(const char *text)
{
    bool has_scheme = text_starts_with(text, "Bearer ") || text_starts_with(text, "Basic ");
    return has_scheme ? strcspn(text, " ") + 1 : 0;
}

static struct secret_extent value_after(const char *text, size_t at)
{
    size_t start = at + 1 + strspn(text + at + 1, "> ");
    const char *ends = text[at] == ':' ? "\r\n" : text[at] == ' ' ? " \r\n" : "&; \r\n";
    if (text[start] == '"' || text[start] == '\'')
        ends = text[start++] == '"' ? "\"" : "'";
    size_t end = start + scheme_length(text + start);
    for (; text[end] && !strchr(ends, text[end]); end++)
        end += text[end] == '\\' && text[end + 1];
    return (struct secret_extent){start, end};
}

/* The value, if `at` is what parts it from a secret's name. */
static struct secret_extent named_value(const char *text, size_t at)
{
    bool is_sign = text[at] == '=' ||
                   (text[at] == ':' && text[at + 1] != ':' && (at == 0 || text[at - 1] != ':'));
    bool is_named = is_sign ? follows_secret_name(text, at)
                            : text[at] == ' ' && follows_secret_option(text, at);
    return is_named ? value_after(text, at) : (struct secret_extent){0};
}

static struct secret_extent url_password(const char *text, size_t at)
{
    size_t start = at + strlen("://");
    size_t length = strcspn(text + start, "/ \r\n");
    size_t user = strcspn(text + start, ":\"");
    const char *host = memrchr(text + start, '@', length);
    /* The "@" may lie beyond what was read. */
    if (!host && length > LONGEST_HOST && !text[start + length] && !strchr(text + start, '"'))
        host = text + start + length;
    if (!host)
        return (struct secret_extent){0};
    /* A user with no password is usually a token. */
    struct secret_extent found = {start, (size_t)(host - text)};
    if (start + user < found.end && text[start + user] == '"')
        return (struct secret_extent){0};
    if (start + user < found.end)
        found.start += user + 1;
    /* The "@" may be in a password that comes after the URL. */
    for (size_t inner = found.start; text + inner < host; inner++) {
        size_t end = named_value(text, inner).end;
        found.end = end > found.end ? end : found.end;
    }
    return found;
}

/* The value of an Authorization header, which is often kept without its name. */
static struct secret_extent after_scheme(const char *text)
{
    size_t start = scheme_length(text);
    bool is_one_word = start && !strchr(text + start, ' ');
    return (struct secret_extent){start, is_one_word ? strlen(text) : start};
}

bool secret_find(const char *text, size_t length, size_t from, struct secret_extent *found)
{
    *found = after_scheme(text);
    if (from == 0 && found->end > found->start)
        return true;
    for (size_t at = from; at < length; at++) {
        *found =
            text_starts_with(text + at, "://") ? url_password(text, at) : named_value(text, at);
        if (found->end > found->start)
            return true;
    }
    return false;
}
