/*
 * An object's path changes when a shorter way to it comes or goes. Its new path would seem to have
 * gained all of it, so large objects are recognised by their addresses.
 */
#include "owner_tree.h"
#include "rbsample/base/alloc.h"

static const struct landmark *find_same(const struct owner_tree *tree,
                                        const struct landmark *wanted)
{
    const struct landmark *found = table_find(&tree->landmarks, &wanted->address);
    return found && found->class_name == wanted->class_name ? found : NULL;
}

/*
 * Gives each path's later one, or zero. A path with several objects cannot follow just one. Nor
 * does a path that has a new object by then, since its old one was handed on and is a true gain.
 */
static path_id *find_moves(const struct owner_tree *earlier, const struct owner_tree *later,
                           size_t path_count)
{
    SCOPED_FREE uint64_t *objects = xcalloc(path_count, sizeof *objects);
    vec_each (owner, &earlier->owners)
        objects[owner->key.path] += owner->instances;
    SCOPED_FREE bool *has_new_object = xcalloc(path_count, sizeof *has_new_object);
    vec_each (landmark, &later->landmarks)
        has_new_object[landmark->path] |= !find_same(earlier, landmark);

    path_id *moved_to = xcalloc(path_count, sizeof *moved_to);
    vec_each (landmark, &earlier->landmarks) {
        const struct landmark *same = find_same(later, landmark);
        if (same && objects[landmark->path] == 1 && !has_new_object[landmark->path])
            moved_to[landmark->path] = same->path;
    }
    return moved_to;
}

void owners_follow_moves(struct owner_tree *earlier, const struct owner_tree *later,
                         struct paths *paths)
{
    size_t count = paths->all.count;
    SCOPED_FREE path_id *moved_to = find_moves(earlier, later, count);
    moved_to[0] = 0;
    for (path_id path = 1; path < count; path++) {
        struct path step = *path_at(paths, path);
        step.parent = moved_to[step.parent];
        if (!moved_to[path])
            moved_to[path] = table_intern(&paths->all, &step, NULL);
    }
    vec_each (owner, &earlier->owners)
        owner->key.path = moved_to[owner->key.path];
}
