host_sources = files(
  'child.c', 'cpus.c', 'headroom.c', 'search.c', 'tree.c', 'witness.c',
)
host_sources += files(static ? 'accounts_static.c' : 'accounts.c')
host_needs = [target_dep]
host_dep = declare_dependency(
  dependencies: host_needs,
  link_with: static_library('host', host_sources, dependencies: host_needs),
)
