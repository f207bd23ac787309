/* SQL with its literals replaced, so that it holds no secret and equal statements are one row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* They differ in what is a string, and in where it ends. */
enum sql_dialect {
    SQL_UNKNOWN, /* whatever could be a literal in any of the others is taken for one */
    SQL_POSTGRESQL,
    SQL_MYSQL,
    SQL_SQLITE,
};

/* From the name of an adapter's or a connection's class, which may be NULL. */
enum sql_dialect sql_dialect_of_class(const char *name);

/*
 * One line of clean text, which the caller frees. Literals and placeholders become `?`, a list of
 * them becomes one, and comments go. `is_cut` says that the statement goes on past `length`.
 */
char *sql_normalize(const char *bytes, size_t length, bool is_cut, enum sql_dialect dialect);
