/* Vectors, tables and interned strings, against plain arrays. */
#include "rbsample/base/strings.h"
#include "rbsample/base/table.h"
#include "support/test.h"

#include <stdlib.h>

Test(vec, keeps_its_items_as_it_grows)
{
    VEC(int) numbers = {0};
    vec_each (number, &numbers)
        cr_assert_fail("an empty vector has %d", *number);
    for (int i = 0; i < 1000; i++)
        vec_push(&numbers, i);
    int *added = vec_extend(&numbers, 5000);
    for (int i = 0; i < 5000; i++)
        added[i] = 1000 + i;

    int expected = 0;
    vec_each (number, &numbers)
        cr_assert_eq(*number, expected++);
    cr_expect_eq(expected, 6000);
    cr_expect_eq(*vec_last(&numbers), 5999);
    vec_free(&numbers);
    cr_expect_eq(numbers.count, 0);
}

Test(vec, can_push_one_of_its_own_items)
{
    VEC(int) numbers = {0};
    vec_push(&numbers, 7);
    for (int i = 0; i < 100; i++)
        vec_push(&numbers, numbers.items[0]);
    cr_expect_eq(*vec_last(&numbers), 7);
    vec_free(&numbers);
}

struct tally {
    uint64_t key;
    uint64_t count;
};

Test(table, agrees_with_an_array_on_random_keys)
{
    enum {
        KEYS = 3000
    };
    TABLE(struct tally) table = {0};
    unsigned short seed[3] = {1, 2, 3};
    uint64_t counts[KEYS] = {0};
    uint32_t places[KEYS] = {0};
    uint32_t distinct = 0;
    for (int step = 0; step < 5000; step++) {
        size_t choice = (size_t)nrand48(seed) % KEYS;
        uint64_t key = (uint64_t)choice << 40;
        bool added;
        uint32_t place = table_intern(&table, &key, &added);
        cr_assert_eq(added, counts[choice] == 0);
        if (added)
            places[choice] = distinct++;
        cr_assert_eq(place, places[choice]);
        cr_assert_eq(table.items[place].count++, counts[choice]++);
    }
    for (size_t choice = 0; choice < KEYS; choice++) {
        uint64_t key = (uint64_t)choice << 40;
        const struct tally *row = table_find(&table, &key);
        cr_assert_eq(row ? row->count : 0, counts[choice]);
    }
    table_free(&table);
}

Test(table, agrees_with_an_array_as_keys_come_and_go)
{
    enum {
        KEYS = 200
    };
    TABLE(struct tally) table = {0};
    unsigned short seed[3] = {4, 5, 6};
    uint64_t counts[KEYS] = {0};
    size_t present = 0;
    for (int step = 0; step < 5000; step++) {
        uint64_t key = (uint64_t)nrand48(seed) % KEYS;
        if (nrand48(seed) % 2) {
            present += counts[key]++ == 0;
            table_put(&table, &key, NULL)->count++;
        } else {
            cr_assert_eq(table_remove(&table, &key), counts[key] > 0);
            present -= counts[key] > 0;
            counts[key] = 0;
        }
        cr_assert_eq(table.count, present);
        for (key = 0; step % 50 == 0 && key < KEYS; key++) {
            const struct tally *row = table_find(&table, &key);
            cr_assert_eq(row ? row->count : 0, counts[key]);
        }
    }
    table_free(&table);
}

Test(table, forgets_its_rows_when_cleared)
{
    TABLE(struct tally) table = {0};
    uint64_t key = 0;
    cr_expect_null(table_find(&table, &key));
    struct tally *row = table_put(&table, &key, NULL);
    row->count = 9;
    table_clear(&table);
    cr_expect_null(table_find(&table, &key));
    row = table_put(&table, &key, NULL);
    cr_expect_eq(row->count, 0);
    table_free(&table);
}

Test(strings, have_one_id_and_one_place_each)
{
    struct strings pool = {0};
    cr_expect_eq(strings_intern(&pool, "", NULL), 0);
    const char *first = strings_keep(&pool, "name 1");
    for (int round = 0; round < 2; round++) {
        for (string_id id = 2; id < 500; id++) {
            bool added;
            const char *text = test_format("name %u", id);
            cr_assert_eq(strings_intern(&pool, text, &added), id);
            cr_assert_eq(added, round == 0);
            cr_assert_str_eq(strings_text(&pool, id), text);
        }
    }
    cr_expect_eq(strings_keep(&pool, "name 1"), first);
    cr_expect_eq(strings_count(&pool), 500);
    strings_free(&pool);
}
