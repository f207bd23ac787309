/* Rewriting a statement's tokens: literals to `?`, and lists of any length to one item. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "rbsample/base/vec.h"
#include "sql_tokens.h"

#include <string.h>

struct statement {
    VEC(struct sql_token) tokens; /* as they will be shown */
    bool lists_columns;           /* between INTO and the rows, or SET and WHERE */
    int depth;                    /* of open brackets */
};

enum sql_dialect sql_dialect_of_class(const char *name)
{
    if (!name)
        return SQL_UNKNOWN;
    if (text_starts_with(name, "PG::") || strcasestr(name, "postg"))
        return SQL_POSTGRESQL;
    if (strcasestr(name, "mysql") || strstr(name, "Trilogy"))
        return SQL_MYSQL;
    return strcasestr(name, "sqlite") ? SQL_SQLITE : SQL_UNKNOWN;
}

/* `words` are in capitals, with a space before and after each. */
static bool is_one_of(struct sql_token token, const char *words)
{
    if (token.kind != SQL_WORD && token.kind != SQL_SYMBOL)
        return false;
    for (const char *word = words + 1; *word; word = strchr(word, ' ') + 1) {
        if (strncasecmp(word, token.text, token.length) == 0 && word[token.length] == ' ')
            return true;
    }
    return false;
}

/* The token that many from the end, where 1 is the last. */
static struct sql_token behind(const struct statement *statement, size_t distance)
{
    size_t count = statement->tokens.count;
    return statement->tokens.items && distance <= count ? statement->tokens.items[count - distance]
                                                        : (struct sql_token){.text = ""};
}

/* SQLite takes "text" for a string if no column has that name, so only its place can tell. */
static bool is_in_place_of_name(const struct statement *statement, struct sql_scanner ahead)
{
    struct sql_token next = sql_next_token(&ahead);
    struct sql_token last = behind(statement, 1);
    if (is_one_of(next, " . ") || is_one_of(last, " . JOIN INTO UPDATE TABLE INDEX AS RETURNING "))
        return true;
    if (is_one_of(last, " FROM "))
        return !is_one_of(behind(statement, 2), " DISTINCT BOTH LEADING TRAILING ");
    if (is_one_of(last, " BY "))
        return is_one_of(behind(statement, 2), " ORDER GROUP PARTITION ");
    if (!statement->lists_columns || !is_one_of(last, " ( , SET "))
        return false;
    return !is_one_of(statement->tokens.items[0], " UPDATE ") ||
           (statement->depth == 0 && is_one_of(next, " = "));
}

static bool is_literal(const struct statement *statement, struct sql_token token,
                       const struct sql_scanner *scanner)
{
    if (token.kind == SQL_QUOTED)
        return !is_in_place_of_name(statement, *scanner);
    return token.kind == SQL_LITERAL ||
           (is_one_of(token, " NULL TRUE FALSE ") && !is_one_of(behind(statement, 1), " IS NOT "));
}

static void add_literal(struct statement *statement, bool follows_space)
{
    struct sql_token before_sign = behind(statement, 2);
    if (is_one_of(behind(statement, 1), " - ") && !follows_space &&
        is_one_of(before_sign, " ( [ , = < > SELECT AND THEN ELSE BETWEEN ")) {
        follows_space = behind(statement, 1).follows_space;
        statement->tokens.count--;
    }
    bool goes_on =
        is_one_of(behind(statement, 1), " , ") && behind(statement, 2).kind == SQL_LITERAL &&
        is_one_of(behind(statement, 3), " ( [ ") && is_one_of(behind(statement, 4), " IN ARRAY ");
    if (goes_on)
        statement->tokens.count--;
    else
        vec_push(&statement->tokens, (struct sql_token){SQL_LITERAL, "?", 1, follows_space});
}

static bool are_equal(struct sql_token a, struct sql_token b)
{
    return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

/* After a closing bracket: `(?, ?), (?, ?)` loses its second row. */
static void drop_repeated_row(struct statement *statement)
{
    size_t length = 1;
    for (size_t depth = 1; depth; length++) {
        struct sql_token token = behind(statement, length + 1);
        if (token.kind == SQL_END)
            return;
        depth = depth + is_one_of(token, " ) ") - is_one_of(token, " ( ");
    }
    if (!is_one_of(behind(statement, length + 1), " , "))
        return;
    for (size_t i = 1; i <= length; i++) {
        if (!are_equal(behind(statement, i), behind(statement, length + 1 + i)))
            return;
    }
    statement->tokens.count -= length + 1;
}

static void add_token(struct statement *statement, struct sql_token token)
{
    vec_push(&statement->tokens, token);
    statement->depth += is_one_of(token, " ( ") - is_one_of(token, " ) ");
    if (is_one_of(token, " INTO SET "))
        statement->lists_columns =
            is_one_of(statement->tokens.items[0], " UPDATE ") || is_one_of(token, " INTO ");
    else if (is_one_of(token, " VALUES VALUE SELECT FROM WHERE "))
        statement->lists_columns = false;
    else if (is_one_of(token, " ) "))
        drop_repeated_row(statement);
}

char *sql_normalize(const char *bytes, size_t length, bool is_cut, enum sql_dialect dialect)
{
    struct sql_scanner scanner = {bytes, bytes + length, .dialect = dialect};
    struct statement statement = {0};
    for (struct sql_token token; (token = sql_next_token(&scanner)).kind != SQL_END;) {
        if (is_literal(&statement, token, &scanner))
            add_literal(&statement, token.follows_space);
        else
            add_token(&statement, token);
    }
    /* Where a long list was cut is a matter of chance, and must not make a statement of its own. */
    while (is_one_of(behind(&statement, 1), is_cut ? " , " : " ; "))
        statement.tokens.count--;

    VEC(char) text = {0};
    vec_reserve(&text, length + 1);
    vec_each (token, &statement.tokens) {
        if (token->follows_space && text.count)
            vec_push(&text, ' ');
        memcpy(vec_extend(&text, token->length), token->text, token->length);
    }
    if (is_cut || scanner.is_lost)
        memcpy(vec_extend(&text, strlen(" …")), " …", strlen(" …"));
    char *clean = text_clean_name(text.items, text.count);
    vec_free(&text);
    vec_free(&statement.tokens);
    return clean;
}
