/*
 * The quick way is to borrow the socket with pidfd_getfd and ask it, which reads and changes
 * nothing. Where that is refused, the tables under /proc/PID/net have the sockets of the process's
 * own network namespace. But they take milliseconds to read, and lack the peers of Unix sockets.
 */
#include "sockets.h"
#include "rbsample/target/live/procfs.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static const char *unix_text(struct live_waits *waits, const struct sockaddr_un *address,
                             size_t size)
{
    char path[sizeof address->sun_path];
    size_t start = offsetof(struct sockaddr_un, sun_path);
    if (size <= start)
        return NULL;
    size_t length = size - start < sizeof path ? size - start : sizeof path;
    memcpy(path, address->sun_path, length);
    if (!*path)
        *path = '@';
    return waits_keep(waits, path, strnlen(path, length));
}

const char *socket_address_text(struct live_waits *waits, const struct sockaddr_storage *address,
                                size_t size)
{
    const struct sockaddr_in *four = (const struct sockaddr_in *)address;
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)address;
    char host[INET6_ADDRSTRLEN];
    if (address->ss_family == AF_UNIX)
        return unix_text(waits, (const struct sockaddr_un *)address, size);
    if (address->ss_family == AF_INET)
        inet_ntop(AF_INET, &four->sin_addr, host, sizeof host);
    else if (address->ss_family != AF_INET6)
        return NULL;
    else if (IN6_IS_ADDR_V4MAPPED(&six->sin6_addr))
        inet_ntop(AF_INET, &six->sin6_addr.s6_addr32[3], host, sizeof host);
    else
        inet_ntop(AF_INET6, &six->sin6_addr, host, sizeof host);
    /* Both families keep the port in the same place. */
    SCOPED_FREE char *text =
        xasprintf(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, ntohs(four->sin_port));
    return four->sin_port ? strings_keep(&waits->texts, text) : NULL;
}

/* The process's place under a controller of cgroup v1, to the end of its line; or "". */
static const char *cgroup_of(const char *cgroups, const char *controller, size_t *length)
{
    const char *line = cgroups ? strstr(cgroups, controller) : NULL;
    *length = line ? strcspn(line, "\n") : 0;
    return line ? line : "";
}

/* A socket takes on the traffic class of whoever receives it, so ours must be the same. */
static bool shares_traffic_class(const struct live_waits *waits)
{
    static const char *const controllers[] = {"net_cls", "net_prio"};
    SCOPED_FREE char *ours = procfs_read(AT_FDCWD, "/proc/self/cgroup", NULL);
    SCOPED_FREE char *theirs = procfs_read(waits->directory, "cgroup", NULL);
    for (size_t i = 0; i < ARRAY_COUNT(controllers); i++) {
        size_t our_length;
        size_t their_length;
        const char *our_line = cgroup_of(ours, controllers[i], &our_length);
        const char *their_line = cgroup_of(theirs, controllers[i], &their_length);
        if (our_length != their_length || memcmp(our_line, their_line, our_length) != 0)
            return false;
    }
    return true;
}

static int borrow(struct live_waits *waits, int fd)
{
    if (!waits->has_compared_classes && !shares_traffic_class(waits))
        waits->pidfd = -1;
    waits->has_compared_classes = true;
    return waits->pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, waits->pidfd, fd, 0);
}

static int option_of(int socket, int name)
{
    int value = 0;
    (void)getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static void ask_socket(struct live_waits *waits, int socket, struct wait *wait)
{
    int family = option_of(socket, SO_DOMAIN);
    int protocol = option_of(socket, SO_PROTOCOL);
    bool is_internet = family == AF_INET || family == AF_INET6;
    wait->kind = option_of(socket, SO_ACCEPTCONN)         ? WAIT_LISTENER
                 : family == AF_UNIX                      ? WAIT_UNIX
                 : is_internet && protocol == IPPROTO_UDP ? WAIT_UDP
                 : is_internet && protocol == IPPROTO_TCP ? WAIT_TCP
                                                          : WAIT_SOCKET;
    struct sockaddr_storage address = {0};
    socklen_t size = family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    const char *name = NULL;
    /* Unlike getpeername, this option answers for a connection that is still being made. */
    if (is_internet
            ? getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &address, &size) == 0
            : (size = sizeof address, getpeername(socket, (struct sockaddr *)&address, &size) == 0))
        name = socket_address_text(waits, &address, size);
    /* A Unix client has no name, so the server's end goes by the path that it was reached at. */
    size = sizeof address;
    if (!name && getsockname(socket, (struct sockaddr *)&address, &size) == 0) {
        name = socket_address_text(waits, &address, size);
        wait->kind = name && is_internet ? WAIT_LISTENER : wait->kind;
    }
    struct ucred other;
    size = sizeof other;
    if (wait->kind == WAIT_UNIX &&
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &size) == 0 && other.pid != waits->pid)
        wait->pid = other.pid;
    wait->peer = name ? name : wait->peer;
}

/* "0100007F:1F90": the address as words in the machine's own byte order, and then the port. */
static const char *listed_address(struct live_waits *waits, const char *text)
{
    enum {
        DIGITS = 8
    };
    struct sockaddr_storage address = {0};
    struct sockaddr_in *four = (struct sockaddr_in *)&address;
    size_t length = strcspn(text, ":");
    if (!text[length] || (length != DIGITS && length != 4 * (size_t)DIGITS))
        return NULL;
    address.ss_family = length == DIGITS ? AF_INET : AF_INET6;
    uint32_t *words = length == DIGITS ? &four->sin_addr.s_addr
                                       : ((struct sockaddr_in6 *)&address)->sin6_addr.s6_addr32;
    for (size_t at = 0; at < length; at += DIGITS) {
        char word[DIGITS + 1] = {0};
        memcpy(word, text + at, DIGITS);
        *words++ = (uint32_t)strtoul(word, NULL, 16);
    }
    four->sin_port = htons((uint16_t)strtoul(text + length + 1, NULL, 16));
    return socket_address_text(waits, &address, sizeof address);
}

static const struct socket_table {
    const char *path;
    enum wait_kind kind;
    size_t inode_column;
} tables[] = {
    {"net/tcp", WAIT_TCP, 9}, {"net/tcp6", WAIT_TCP, 9}, {"net/unix", WAIT_UNIX, 6},
    {"net/udp", WAIT_UDP, 9}, {"net/udp6", WAIT_UDP, 9},
};

static const char *column_of(const char *line, size_t column)
{
    for (line += strspn(line, " "); column > 0; column--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line;
}

static void read_row(struct live_waits *waits, const struct listed_socket *socket,
                     struct wait *wait)
{
    enum {
        LOCAL = 1,
        REMOTE = 2,
        UNIX_FLAGS = 3, /* which only a listener has */
        UNIX_PATH = 7   /* which may hold spaces */
    };
    enum wait_kind kind = tables[socket->table].kind;
    const char *name;
    bool is_listener;
    if (kind == WAIT_UNIX) {
        const char *path = column_of(socket->line, UNIX_PATH);
        name = *path ? waits_keep(waits, path, strlen(path)) : NULL;
        is_listener = strtoul(column_of(socket->line, UNIX_FLAGS), NULL, 16) != 0;
    } else {
        name = listed_address(waits, column_of(socket->line, REMOTE));
        is_listener = !name;
        name = name ? name : listed_address(waits, column_of(socket->line, LOCAL));
    }
    wait->kind = is_listener ? WAIT_LISTENER : kind;
    wait->peer = name ? name : wait->peer;
}

static void list_next_table(struct live_waits *waits)
{
    struct listings *listings = &waits->listings;
    size_t table = listings->socket_tables.count;
    char *lines = procfs_read(waits->directory, tables[table].path, NULL);
    vec_push(&listings->socket_tables, lines);
    for (const char *line; (line = strsep(&lines, "\n"));) {
        uint64_t inode = strtoull(column_of(line, tables[table].inode_column), NULL, 10);
        if (inode)
            *table_put(&listings->sockets, &inode, NULL) =
                (struct listed_socket){inode, line, table};
    }
}

static void find_in_tables(struct live_waits *waits, uint64_t inode, struct wait *wait)
{
    const struct listed_socket *socket;
    while (!(socket = table_find(&waits->listings.sockets, &inode)) &&
           waits->listings.socket_tables.count < ARRAY_COUNT(tables))
        list_next_table(waits);
    if (socket)
        read_row(waits, socket, wait);
}

bool socket_describe(struct live_waits *waits, uint64_t inode, struct wait *wait)
{
    struct stat status;
    wait->kind = WAIT_SOCKET;
    SCOPED_FD int socket = borrow(waits, wait->fd);
    if (socket >= 0) {
        bool is_same = fstat(socket, &status) == 0 && status.st_ino == inode;
        if (is_same)
            ask_socket(waits, socket, wait);
        return is_same;
    }
    nanoseconds began = waits_begin_slow_work(waits);
    if (!began)
        return false;
    find_in_tables(waits, inode, wait);
    waits_end_slow_work(waits, began);
    return true;
}
