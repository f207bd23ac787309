suites += {
  'name': 'http',
  'sources': sample_sources + files('view.c'),
  'dependencies': [profile_dep],
}
