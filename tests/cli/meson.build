suites += {
  'name': 'cli',
  'quick': '',
  'sources': files('top.c'),
  'dependencies': [],
}
