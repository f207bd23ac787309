if ruby_program.found()
  suites += {
    'name': 'packaging',
    'sources': files('completions.c', 'manual.c'),
    'dependencies': [],
    'depends': packaged,
  }
endif

if static
  suites += {
    'name': 'static',
    'sources': files('static.c'),
    'dependencies': [],
    'depends': packaged,
    'args': ['--jobs=1'],
  }
endif
