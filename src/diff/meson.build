diff_sources = files(
  'diff.c', 'flamegraph.c', 'json.c', 'methods.c', 'page.c', 'runs.c', 'series.c', 'statistics.c',
  'summary.c', 'verdict.c',
)
diff_needs = [report_dep]
diff_dep = declare_dependency(
  dependencies: diff_needs,
  link_with: static_library('diff', diff_sources, dependencies: diff_needs),
)
