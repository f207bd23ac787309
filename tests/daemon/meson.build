suites += {
  'name': 'daemon',
  'quick': 'window/has_no_gap_*',
  'sources': files(
    'busy.c',
    'churn.c',
    'daemon.c',
    'folder.c',
    'http.c',
    'readers.c',
    'saves.c',
    'stalls.c',
    'targets.c',
    'window.c',
  ),
  'dependencies': [],
}
