/* No literal survives in a statement, and statements that differ only in literals are equal. */
#include "rbsample/record/labels/sql.h"
#include "support/test.h"

#include <stdlib.h>

static const char *normal(const char *sql, enum sql_dialect dialect)
{
    return test_keep(sql_normalize(sql, strlen(sql), false, dialect));
}

Test(sql, has_its_literals_replaced)
{
    static const struct {
        enum sql_dialect dialect;
        const char *given, *wanted;
    } cases[] = {
        {SQL_POSTGRESQL, "SELECT \"t1\".* FROM \"t1\" WHERE \"t1\".\"id\" = $1 LIMIT 10",
         "SELECT \"t1\".* FROM \"t1\" WHERE \"t1\".\"id\" = ? LIMIT ?"},
        {SQL_POSTGRESQL, "  SELECT a-1, -2.5e-3,\r\n\t0xFF, .5 ;", "SELECT a-?, ?, ?, ?"},
        {SQL_POSTGRESQL, "SELECT 'it''s', 'a\\', E'b\\'c', x'1F', $$d'$$, $q$e$$f$q$::text",
         "SELECT ?, ?, ?, ?, ?, ?::text"},
        {SQL_POSTGRESQL, "SELECT 1 /* a /* b */ c */ -- d\nFROM t WHERE j #> '{a}' IS NOT NULL",
         "SELECT ? FROM t WHERE j #> ? IS NOT NULL"},
        {SQL_POSTGRESQL,
         "UPDATE t SET a = NULL, b = true WHERE c in (1, 2, 3) OR d = ANY(ARRAY[4,5])",
         "UPDATE t SET a = ?, b = ? WHERE c in (?) OR d = ANY(ARRAY[?])"},
        {SQL_POSTGRESQL, "INSERT INTO t (a, b) VALUES (1, 'x'), (2, NULL), (-3, 'z')",
         "INSERT INTO t (a, b) VALUES (?, ?)"},
        {SQL_MYSQL, "SELECT `a` FROM `t` WHERE b = \"x\\\"y\" AND c = _utf8'it\\'s' # note",
         "SELECT `a` FROM `t` WHERE b = ? AND c = ?"},
        {SQL_SQLITE, "SELECT \"t\".\"a\" FROM \"t\" WHERE a = \"text\" OR \"text\" = ?2",
         "SELECT \"t\".\"a\" FROM \"t\" WHERE a = ? OR ? = ?"},
        {SQL_SQLITE, "INSERT INTO \"t\" (\"a\", \"b\") VALUES (\"x\", ?)",
         "INSERT INTO \"t\" (\"a\", \"b\") VALUES (?, ?)"},
        {SQL_SQLITE, "UPDATE \"t\" SET \"a\" = f(\"x\"), \"b\" = \"y\"",
         "UPDATE \"t\" SET \"a\" = f(?), \"b\" = ?"},
        {SQL_SQLITE, "UPDATE t SET a = iif(\"x\" = b, 1, \"y\" = c), \"d\" = 2",
         "UPDATE t SET a = iif(? = b, ?, ? = c), \"d\" = ?"},
        {SQL_SQLITE, "SELECT a FROM \"t\" WHERE a IS DISTINCT FROM \"x\" ORDER BY \"a\"",
         "SELECT a FROM \"t\" WHERE a IS DISTINCT FROM ? ORDER BY \"a\""},
        {SQL_UNKNOWN, "CREATE USER ann IDENTIFIED BY \"x\"", "CREATE USER ann IDENTIFIED BY ?"},
        /* As NO_BACKSLASH_ESCAPES has it. */
        {SQL_MYSQL, "UPDATE t SET a = 'C:\\', b = 'secret'", "UPDATE t SET a = ? …"},
        {SQL_UNKNOWN, "SELECT a FROM t WHERE b = 'x\\' AND c = 'y'",
         "SELECT a FROM t WHERE b = ? …"},
        {SQL_SQLITE, "SELECT [it's], 'a'", "SELECT [it's], ?"},
        {SQL_SQLITE, "SELECT 'never closed", "SELECT ? …"},
        {SQL_SQLITE, "SELECT caf\xe9 FROM t", "SELECT café FROM t"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        cr_expect_str_eq(normal(cases[i].given, cases[i].dialect), cases[i].wanted);
}

Test(sql, keeps_no_secret_wherever_it_is_cut)
{
    static const char *const statements[] = {
        [SQL_UNKNOWN] = "a = \"Z\" AND $t$Z$t$ /* Z */ AND 'Z\\'Z' AND 'Z' # Z",
        [SQL_POSTGRESQL] = "a = 'Z''Z' AND E'\\'Z' AND $t$Z$$Z$t$ /* /* Z */ Z */ 'Z\\' -- Z",
        [SQL_MYSQL] = "a = \"Z\\\"Z\" AND 'Z\\\\' AND 'Z\\'Z' /* Z */ # Z",
        [SQL_SQLITE] = "a = \"Z\"\"Z\" AND 'Z\\' AND b IN (\"Z\", 'Z') -- Z",
    };
    for (enum sql_dialect dialect = 0; dialect < ARRAY_COUNT(statements); dialect++) {
        for (size_t length = 1; length <= strlen(statements[dialect]); length++) {
            /* With no byte to spare, so that ASan sees a read past the end. */
            char *cut = test_keep(memcpy(xcalloc(length, 1), statements[dialect], length));
            expect_lacks(test_keep(sql_normalize(cut, length, true, dialect)), "Z");
        }
    }
}

Test(sql, of_any_bytes_is_one_line)
{
    static const char alphabet[] = "'\"`$\\/*-#()[],.?eE1 \n\0\xff";
    unsigned seed = 1;
    for (unsigned round = 0; round < 20000; round++) {
        size_t length = 1 + round % 24;
        SCOPED_FREE char *bytes = xcalloc(length, 1);
        for (size_t i = 0; i < length; i++)
            bytes[i] = alphabet[(size_t)rand_r(&seed) % (sizeof alphabet - 1)];
        SCOPED_FREE char *text = sql_normalize(bytes, length, round & 4, round % 4);
        if (strchr(text, '\n'))
            test_fail("round %u gave %s", round, text);
    }
}

Test(sql, has_the_dialect_of_its_adapter)
{
    cr_expect_eq(sql_dialect_of_class("ActiveRecord::ConnectionAdapters::PostGISAdapter"),
                 SQL_POSTGRESQL);
    cr_expect_eq(sql_dialect_of_class("ActiveRecord::ConnectionAdapters::TrilogyAdapter"),
                 SQL_MYSQL);
    cr_expect_eq(sql_dialect_of_class("SQLite3::Database"), SQL_SQLITE);
    cr_expect_eq(sql_dialect_of_class("Warehouse"), SQL_UNKNOWN);
}
