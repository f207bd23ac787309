# The made-up recording, which the suite of the formats reads too.
sample_sources = files('sample.c')
suites += {
  'name': 'profile',
  'sources': sample_sources + files(
    '../fuzz/recording.c', 'damage.c', 'growth.c', 'idle.c', 'naming.c', 'views.c',
  ),
  'dependencies': [report_dep],
}

if cc.get_id() == 'clang'
  executable(
    'fuzz_recording', files('../fuzz/recording.c'),
    include_directories: tests_headers,
    dependencies: report_dep,
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endif
