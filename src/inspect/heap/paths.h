/*
 * Paths from the roots, as Ruby code would write them. They have no indexes or addresses, so many
 * objects share one, and a path means the same in two readings.
 */
#pragma once

#include "dominators.h"
#include "rbsample/base/strings.h"

/* Zero is the empty path, of the root. */
typedef uint32_t path_id;

struct path {
    path_id parent;
    uint32_t kind; /* an enum ruby_step_kind */
    string_id name;
};

/* A zeroed one, with its strings, is empty. */
struct paths {
    TABLE(struct path) all;
    struct strings *strings;
};

static inline const struct path *path_at(const struct paths *paths, path_id path)
{
    return &paths->all.items[path];
}

/* The strings keep it. */
const char *path_text(const struct paths *paths, path_id path);
/* As far as its last step that has no name, or all of it if there is none. */
path_id path_to_last_element(const struct paths *paths, path_id path);

/* The last step of the way to a vertex. */
struct arrival {
    unsigned from : RUBY_NODE_BITS;
    unsigned kind : 4;
    ruby_label label; /* it gives way to the vertex's path, once that is known */
};

/* The best way to each vertex: by names if there is one, and then by the fewest steps. */
struct path_finder {
    const struct ruby_graph *graph;
    struct ruby_vm *vm;
    struct paths *paths;
    size_t most_paths;
    struct arrival *arrivals; /* by vertex */
    VEC(vertex_id) stack;
    TABLE(struct named_step) steps;
};

void path_finder_search(struct path_finder *finder, const struct dominators *dominators);
/* Past a limit on their number, only an object that `matters` is sure to get a path of its own. */
path_id path_finder_path(struct path_finder *finder, vertex_id vertex, bool matters);
void path_finder_free(struct path_finder *finder);
