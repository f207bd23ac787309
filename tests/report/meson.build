suites += {
  'name': 'report',
  'sources': sample_sources + files(
    '../diff/runs.c',
    'annotate.c',
    'command.c',
    'conversion.c',
    'firefox.c',
    'flamegraph.c',
    'limits.c',
    'moments.c',
    'outputs.c',
    'readers.c',
    'report_test.c',
    'requests.c',
    'requires.c',
  ),
  'dependencies': [report_dep],
}
