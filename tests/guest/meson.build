# Guests run the binary that is shipped, which needs nothing of their roots.
if static
  suites += {
    'name': 'guest',
    'sources': files(
      'arm.c', 'guest.c', 'guest_test.c', 'gvisor.c', 'kernels.c', 'services.c',
      'worker.c',
    ),
    'dependencies': [],
    'depends': packaged,
    # A guest keeps about one CPU busy.
    'args': ['--jobs=2'],
    'group': 'guests',
    'quick': '',
    'timeout': 7200,
  }
endif
