/* Paths become few routes, with no id or token in them. */
#include "rbsample/record/labels/routes.h"
#include "support/test.h"

#include <stdlib.h>

Test(routes, keep_words_and_lose_the_rest)
{
    static const char *const cases[][2] = {
        {"/", "/"},
        {"//orders/42/", "/orders/:id"},
        {"/orders/42.json?token=abc", "/orders/:id.json"},
        {"/api/v2/line_items/lineItems/sign-in", "/api/v2/line_items/lineItems/sign-in"},
        {"/.well-known/oauth2/robots.txt", "/.well-known/oauth2/robots.txt"},
        {"/u/123e4567-e89b-12d3-a456-426614174000", "/u/:id"},
        {"/u/deadbeefcafe/ann@example.com/ann.lee/%41nn", "/u/:id/:id/:id/:id"},
        {"/reset/xKqPzmWbTrLs/qwrtzpsdfg/42-my-post/user7", "/reset/:id/:id/:id/:id"},
        {"/cart;jsessionid=abc", "/cart"},
        {"/caf\xc3\xa9/\033[2J", "/:id/:id"},
        {"/a/b/c/d/e/f/g/h/i/j", "/a/b/c/d/e/f/g/h/*"},
    };
    struct routes routes = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        cr_expect_str_eq(test_keep(route_of_path(&routes, cases[i][0])), cases[i][1]);
    routes_free(&routes);
    cr_expect_str_eq(route_verb("PATCH"), "PATCH");
    cr_expect_str_eq(route_verb("SECRET"), "OTHER");
}

Test(routes, are_bounded_whatever_clients_send)
{
    struct routes routes = {0};
    struct strings seen = {0};
    free(route_of_path(&routes, "/orders/1"));
    unsigned seed = 1;
    for (int i = 0; i < 30000; i++) {
        char path[] = "/?a?o/?i?u/?e?a";
        for (char *letter; (letter = strchr(path, '?'));)
            *letter = "bdgklmnprstvz"[rand_r(&seed) % 13];
        SCOPED_FREE char *route = route_of_path(&routes, path);
        strings_keep(&seen, route);
    }
    cr_expect_leq(strings_count(&seen), 2 * (size_t)ROUTE_LIMIT);
    cr_expect_str_eq(test_keep(route_of_path(&routes, "/orders/2")), "/orders/:id");
    strings_free(&seen);
    routes_free(&routes);
}

Test(routes, that_a_scan_has_filled_make_room_in_the_next_recording)
{
    struct routes routes = {0};
    for (int i = 0; i < 26 * 26; i++)
        free(route_of_path(&routes, test_format("/o%co%c", 'a' + i / 26, 'a' + i % 26)));
    cr_expect_str_eq(test_keep(route_of_path(&routes, "/orders")), "/*");
    routes_restart(&routes);
    cr_expect_str_eq(test_keep(route_of_path(&routes, "/orders")), "/orders");
    routes_free(&routes);
}

Test(routes, lose_random_tokens)
{
    static const char base62[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    unsigned seed = 1;
    struct routes routes = {0};
    for (int i = 0; i < 20000; i++) {
        char path[22] = "/";
        for (size_t at = 1; at + 1 < sizeof path; at++)
            path[at] = base62[rand_r(&seed) % (i % 2 ? 62 : 16)];
        SCOPED_FREE char *route = route_of_path(&routes, path);
        if (strcmp(route, "/:id") != 0)
            test_fail("%s became %s", path, route);
    }
    routes_free(&routes);
}
