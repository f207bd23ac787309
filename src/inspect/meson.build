inspect_sources = files(
  'inspect.c', 'heap/dominators.c', 'heap/heap.c', 'heap/hold.c', 'heap/moves.c',
  'heap/owner_tree.c', 'heap/paths.c', 'heap/ranking.c', 'snapshot/crash.c', 'snapshot/deadlocks.c',
  'snapshot/fibers.c', 'snapshot/frames.c', 'snapshot/model.c', 'snapshot/recall.c',
  'snapshot/take.c', 'snapshot/values.c',
)
inspect_needs = [record_dep]
inspect_dep = declare_dependency(
  dependencies: inspect_needs,
  link_with: static_library('inspect', inspect_sources, dependencies: inspect_needs),
)
