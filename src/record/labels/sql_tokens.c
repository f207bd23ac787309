/* Finding where each dialect's strings, numbers and comments end. */
#include "sql_tokens.h"

#include <ctype.h>
#include <string.h>

static unsigned char peek(const struct sql_scanner *scanner, size_t ahead)
{
    return ahead < (size_t)(scanner->end - scanner->at) ? (unsigned char)scanner->at[ahead] : 0;
}

static bool is_word_byte(unsigned char byte)
{
    return byte == '_' || isalnum(byte) || !isascii(byte);
}

static void give_up(struct sql_scanner *scanner)
{
    scanner->at = scanner->end;
    scanner->is_lost = true;
}

static void skip_block_comment(struct sql_scanner *scanner)
{
    bool nests = scanner->dialect == SQL_POSTGRESQL || scanner->dialect == SQL_UNKNOWN;
    size_t depth = 1;
    for (scanner->at += 2; depth && scanner->at < scanner->end; scanner->at++) {
        bool opens = nests && peek(scanner, 0) == '/' && peek(scanner, 1) == '*';
        bool closes = peek(scanner, 0) == '*' && peek(scanner, 1) == '/';
        depth = depth + opens - closes;
        scanner->at += opens || closes;
    }
}

static bool starts_line_comment(const struct sql_scanner *scanner)
{
    /* In PostgreSQL, `#` is an operator. In MySQL, `1--2` is a subtraction. */
    if (peek(scanner, 0) == '#')
        return scanner->dialect == SQL_MYSQL;
    return peek(scanner, 0) == '-' && peek(scanner, 1) == '-' &&
           (scanner->dialect != SQL_MYSQL || peek(scanner, 2) <= ' ');
}

static void skip_spaces(struct sql_scanner *scanner)
{
    while (scanner->at < scanner->end) {
        if (peek(scanner, 0) <= ' ') {
            scanner->at++;
        } else if (peek(scanner, 0) == '/' && peek(scanner, 1) == '*') {
            skip_block_comment(scanner);
        } else if (starts_line_comment(scanner)) {
            const char *newline = memchr(scanner->at, '\n', (size_t)(scanner->end - scanner->at));
            scanner->at = newline ? newline : scanner->end;
        } else {
            return;
        }
    }
}

/*
 * A quote that is doubled stands for itself. A server may be set to take no backslash for an
 * escape. The quote that seems to close such a string then opens the next, and its text clings to
 * it.
 */
static void skip_quoted(struct sql_scanner *scanner, bool has_escapes)
{
    unsigned char quote = peek(scanner, 0);
    bool may_have_ended = false;
    for (scanner->at++; scanner->at < scanner->end; scanner->at++) {
        unsigned char byte = peek(scanner, 0);
        if (byte == '\\' && scanner->dialect == SQL_UNKNOWN)
            break;
        if (byte == quote && peek(scanner, 1) != quote) {
            if (may_have_ended && !strchr(" \t\r\n,);", peek(scanner, 1)))
                break;
            scanner->at++;
            return;
        }
        may_have_ended |=
            byte == '\\' && peek(scanner, 1) == quote && scanner->dialect == SQL_MYSQL;
        if (byte == quote || (byte == '\\' && has_escapes && scanner->at + 1 < scanner->end))
            scanner->at++;
    }
    give_up(scanner);
}

/* PostgreSQL's `$tag$text$tag$`, whose tag may be empty. */
static bool skip_dollar_quoted(struct sql_scanner *scanner)
{
    size_t length = 1;
    while (is_word_byte(peek(scanner, length)))
        length++;
    if (peek(scanner, length++) != '$' || isdigit(peek(scanner, 1)))
        return false;
    const char *body = scanner->at + length;
    const char *close = memmem(body, (size_t)(scanner->end - body), scanner->at, length);
    if (close)
        scanner->at = close + length;
    else
        give_up(scanner);
    return true;
}

/* With whatever clings to it, as in 0xFF, 1_000 and 1.5e-3. */
static void skip_number(struct sql_scanner *scanner)
{
    do {
        bool is_exponent = tolower(peek(scanner, 0)) == 'e' &&
                           (peek(scanner, 1) == '-' || peek(scanner, 1) == '+') &&
                           isdigit(peek(scanner, 2));
        scanner->at += is_exponent ? 2 : 1;
    } while (is_word_byte(peek(scanner, 0)) || peek(scanner, 0) == '.');
}

/* E'…', X'…', N'…' and _utf8'…' are strings with a word in front. */
static enum sql_token_kind scan_word(struct sql_scanner *scanner)
{
    const char *start = scanner->at;
    while (is_word_byte(peek(scanner, 0)) || peek(scanner, 0) == '$')
        scanner->at++;
    bool is_letter = scanner->at - start == 1;
    if (peek(scanner, 0) != '\'' || (!is_letter && *start != '_'))
        return SQL_WORD;
    bool is_escape_string = is_letter && tolower((unsigned char)*start) == 'e';
    skip_quoted(scanner, scanner->dialect == SQL_MYSQL ||
                             (scanner->dialect == SQL_POSTGRESQL && is_escape_string));
    return SQL_LITERAL;
}

static enum sql_token_kind scan_quoted(struct sql_scanner *scanner)
{
    unsigned char quote = peek(scanner, 0);
    bool is_mysql = scanner->dialect == SQL_MYSQL;
    skip_quoted(scanner, is_mysql && quote != '`');
    if (scanner->is_lost || quote == '\'' || (quote == '"' && is_mysql))
        return SQL_LITERAL;
    return quote == '`' || scanner->dialect == SQL_POSTGRESQL ? SQL_WORD : SQL_QUOTED;
}

static enum sql_token_kind scan(struct sql_scanner *scanner)
{
    unsigned char first = peek(scanner, 0);
    if (scanner->at == scanner->end)
        return SQL_END;
    if (first == '\'' || first == '"' || first == '`')
        return scan_quoted(scanner);
    const char *bracket = first == '[' && scanner->dialect == SQL_SQLITE
                              ? memchr(scanner->at, ']', (size_t)(scanner->end - scanner->at))
                              : NULL;
    if (bracket) {
        scanner->at = bracket + 1;
        return SQL_WORD;
    }
    if (first == '$' && skip_dollar_quoted(scanner))
        return SQL_LITERAL;
    /* An operator to one dialect and a comment to another, and a comment may hold anything. */
    if (first == '#' && scanner->dialect == SQL_UNKNOWN) {
        give_up(scanner);
        return SQL_END;
    }
    if (isdigit(first) || (strchr(".$?", first) && isdigit(peek(scanner, 1)))) {
        skip_number(scanner);
        return SQL_LITERAL;
    }
    if (is_word_byte(first))
        return scan_word(scanner);
    scanner->at++;
    return first == '?' ? SQL_LITERAL : SQL_SYMBOL;
}

struct sql_token sql_next_token(struct sql_scanner *scanner)
{
    const char *before = scanner->at;
    skip_spaces(scanner);
    struct sql_token token = {.text = scanner->at, .follows_space = scanner->at > before};
    token.kind = scan(scanner);
    token.length = (size_t)(scanner->at - token.text);
    return token;
}
