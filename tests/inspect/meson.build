suites += {
  'name': 'inspect',
  'sources': files('dominators.c', 'headroom.c'),
  'dependencies': [inspect_dep],
}
