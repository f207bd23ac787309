/* Cutting SQL into tokens, without its spaces and comments. */
#pragma once

#include "rbsample/record/labels/sql.h"

enum sql_token_kind {
    SQL_END,
    SQL_WORD,    /* a keyword, or a name that cannot be a string */
    SQL_QUOTED,  /* in double quotes, where that may be a name or a string */
    SQL_LITERAL, /* or a placeholder */
    SQL_SYMBOL,  /* one character */
};

struct sql_token {
    enum sql_token_kind kind;
    const char *text;
    size_t length;
    bool follows_space;
};

struct sql_scanner {
    const char *at;
    const char *end;
    enum sql_dialect dialect;
    bool is_lost; /* a string's end was missing or in doubt, so the rest was passed over */
};

struct sql_token sql_next_token(struct sql_scanner *scanner);
