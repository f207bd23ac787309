ruby_sources = files(
  'classes.c', 'gc.c', 'names.c', 'object.c', 'shapes.c',
  'attach/attach.c', 'attach/check.c', 'attach/fiber_pool.c', 'attach/pthread.c', 'attach/roots.c',
  'attach/tables.c', 'attach/vm.c', 'graph/code.c', 'graph/copy.c', 'graph/data.c', 'graph/dump.c',
  'graph/graph.c', 'graph/modules.c', 'graph/objects.c', 'graph/roots.c', 'graph/rows.c',
  'graph/threads.c', 'graph/variables.c', 'heap/allocator.c', 'heap/buffers.c',
  'heap/cache.c', 'heap/census.c',
  'heap/heap.c', 'heap/sizes.c', 'kernel/import.c', 'kernel/plan.c',
  'layout/builtin.c', 'layout/dwarf.c', 'layout/json.c', 'layout/layout.c', 'layout/version.c',
  'stack/code.c', 'stack/code_cache.c', 'stack/copy.c', 'stack/lines.c', 'stack/naming.c', 'stack/suspended.c',
  'threads/fibers.c', 'threads/identity.c',
  'threads/locals.c', 'threads/locks.c', 'threads/thread.c', 'threads/world.c',
  'values/ancestry.c', 'values/check.c', 'values/frames.c', 'values/hashes.c', 'values/ivars.c',
  'values/inspect.c', 'values/literals.c', 'values/secrets.c',
  'values/path.c', 'values/path_parse.c', 'values/reader.c', 'values/scalars.c', 'values/scopes.c',
  'values/sequences.c',
)
# Always run, so that a file dropped into layouts/ is picked up. It writes only on a change.
ruby_sources += custom_target(
  'builtin_layouts',
  output: 'builtin_layouts.c',
  command: [files('layout/embed-layouts'), meson.project_source_root() / 'layouts', '@OUTPUT@'],
  build_always_stale: true,
)
ruby_needs = [elf_dep, dependency('jansson', static: static)]
ruby_dep = declare_dependency(
  dependencies: ruby_needs,
  link_with: static_library('ruby', ruby_sources, dependencies: ruby_needs),
)
