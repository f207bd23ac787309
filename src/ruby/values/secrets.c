/* Names and texts that give a secret away. Masking too much does less harm than too little. */
#include "secrets.h"
#include "rbsample/base/text.h"
#include "rbsample/ruby/inspect.h"

#include <ctype.h>
#include <string.h>

enum {
    LONGEST_NAME = 127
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

/* `at` is the "=" or ":" that follows the name, which may be in quotes or brackets. */
static bool follows_secret_name(const char *text, size_t at)
{
    char name[LONGEST_NAME + 1];
    size_t end = at;
    while (end > 0 && text[end - 1] && strchr("\"'] ", text[end - 1]) && at - end < 3)
        end--;
    size_t start = end;
    while (start > 0 && is_in_name(text[start - 1]) && end - start < LONGEST_NAME)
        start--;
    memcpy(name, text + start, end - start);
    name[end - start] = '\0';
    return ruby_name_is_secret(name);
}

static struct secret_extent value_after(const char *text, size_t at)
{
    size_t start = at + 1 + strspn(text + at + 1, "> ");
    const char *ends = text[at] == ':' ? "\r\n" : "&; \r\n";
    if (text[start] == '"' || text[start] == '\'')
        ends = text[start++] == '"' ? "\"" : "'";
    size_t end = start;
    for (; text[end] && !strchr(ends, text[end]); end++)
        end += text[end] == '\\' && text[end + 1];
    return (struct secret_extent){start, end};
}

static struct secret_extent url_password(const char *text, size_t at)
{
    size_t start = at + strlen("://");
    size_t length = strcspn(text + start, "/ \r\n");
    const char *host = memrchr(text + start, '@', length);
    const char *colon = host ? memchr(text + start, ':', (size_t)(host - text) - start) : NULL;
    if (!host)
        return (struct secret_extent){0};
    /* A user with no password is usually a token. */
    return (struct secret_extent){colon ? (size_t)(colon - text) + 1 : start,
                                  (size_t)(host - text)};
}

/* The value of an Authorization header, which is often kept without its name. */
static struct secret_extent after_scheme(const char *text)
{
    bool has_scheme = text_starts_with(text, "Bearer ") || text_starts_with(text, "Basic ");
    size_t start = has_scheme ? strcspn(text, " ") + 1 : 0;
    bool is_one_word = has_scheme && !strchr(text + start, ' ');
    return (struct secret_extent){start, is_one_word ? strlen(text) : start};
}

bool secret_find(const char *text, size_t length, size_t from, struct secret_extent *found)
{
    *found = after_scheme(text);
    if (from == 0 && found->end > found->start)
        return true;
    for (size_t at = from; at < length; at++) {
        *found = (struct secret_extent){0};
        if (strncmp(text + at, "://", strlen("://")) == 0)
            *found = url_password(text, at);
        else if (text[at] == ':' && text[at + 1] == ':')
            at++;
        else if ((text[at] == '=' || text[at] == ':') && follows_secret_name(text, at))
            *found = value_after(text, at);
        if (found->end > found->start)
            return true;
    }
    return false;
}
