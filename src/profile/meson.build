profile_sources = files(
  'idle.c', 'naming.c', 'origin.c', 'profile.c', 'growth.c', 'views/estimates.c',
  'wire.c',
  'format/blocks.c', 'format/code.c', 'format/filter.c', 'format/id_map.c', 'format/intervals.c', 'format/load.c',
  'format/objects.c', 'format/recording.c', 'format/requests.c', 'format/writer.c',
  'views/deaths.c', 'views/exact.c', 'views/graph.c', 'views/gvl.c', 'views/measures.c',
  'views/ranking.c', 'views/repeats.c', 'views/requests.c', 'views/requires.c', 'views/slow_causes.c',
  'views/subset.c',
  'views/timeline.c', 'views/totals.c',
  'views/wait_frames.c',
  'window/excerpt.c', 'window/folder.c', 'window/names.c',
)
profile_needs = [base_dep, dependency('zlib', static: static)]
profile_dep = declare_dependency(
  dependencies: profile_needs,
  link_with: static_library('profile', profile_sources, dependencies: profile_needs),
)
