suites += {
  'name': 'diff',
  'sources': sample_sources + files('command.c', 'diff.c', 'runs.c', 'statistics.c'),
  'dependencies': [diff_dep],
}
