/* Reading and writing numeric addresses. NSS is avoided, so that a static build works. */
#include "rbsample/base/alloc.h"
#include "rbsample/base/text.h"
#include "socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Gives the size of the result, or zero if the host is not a numeric address. */
static socklen_t to_socket_address(const struct http_address *address, union socket_address *into)
{
    *into = (union socket_address){.v6 = {0}};
    if (inet_pton(AF_INET, address->host, &into->v4.sin_addr) == 1) {
        into->v4.sin_family = AF_INET;
        into->v4.sin_port = htons(address->port);
        return sizeof into->v4;
    }
    if (inet_pton(AF_INET6, address->host, &into->v6.sin6_addr) == 1) {
        into->v6.sin6_family = AF_INET6;
        into->v6.sin6_port = htons(address->port);
        return sizeof into->v6;
    }
    return 0;
}

bool http_address_parse(const char *text, struct http_address *address)
{
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;
    unsigned long port = strtoul(digits, NULL, 10);
    if (!*digits || digits[strspn(digits, "0123456789")] || port > UINT16_MAX)
        return false;
    *address = (struct http_address){HTTP_LOOPBACK, (uint16_t)port};
    if (!colon || (colon == strchr(text, ':') && text_starts_with(text, "localhost:")))
        return true;

    bool bracketed = text[0] == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - text) - (bracketed ? 2 : 0);
    if (length >= sizeof address->host)
        return false;
    memcpy(address->host, text + bracketed, length);
    address->host[length] = '\0';
    union socket_address parsed;
    return to_socket_address(address, &parsed) && bracketed == (parsed.any.sa_family == AF_INET6);
}

bool http_address_is_loopback(const struct http_address *address)
{
    union socket_address parsed;
    to_socket_address(address, &parsed);
    if (parsed.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&parsed.v6.sin6_addr);
    return ntohl(parsed.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

char *http_address_text(const struct http_address *address)
{
    return xasprintf(strchr(address->host, ':') ? "[%s]:%u" : "%s:%u", address->host,
                     (unsigned)address->port);
}

int socket_listen(struct http_address *address, struct error *error)
{
    union socket_address bound;
    socklen_t size = to_socket_address(address, &bound);
    int fd = socket(bound.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int yes = 1;
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(fd, &bound.any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &bound.any, &size) == 0) {
        bool v6 = bound.any.sa_family == AF_INET6;
        address->port = ntohs(v6 ? bound.v6.sin6_port : bound.v4.sin_port);
        return fd;
    }
    int cause = errno;
    fd_release(&fd);
    SCOPED_FREE char *text = http_address_text(address);
    error_set(error, "cannot listen on %s: %s", text, strerror(cause));
    error_remedy(error, "Choose another address with --listen; port 0 takes any that is free.");
    return -1;
}
