/* Where a server listens. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct http_address {
    char host[INET6_ADDRSTRLEN]; /* numeric, with no brackets */
    uint16_t port;               /* zero for any that is free */
};

#define HTTP_LOOPBACK "127.0.0.1"

/* Takes "PORT", "localhost:PORT", "127.0.0.1:PORT" or "[::1]:PORT". No name is looked up. */
bool http_address_parse(const char *text, struct http_address *address);
bool http_address_is_loopback(const struct http_address *address);
/* "HOST:PORT" as in a URL. The caller frees it. */
char *http_address_text(const struct http_address *address);
