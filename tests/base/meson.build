suites += {
  'name': 'base',
  'sources': files('containers.c', 'file.c', 'moment.c', 'text.c'),
  'dependencies': [base_dep],
}
