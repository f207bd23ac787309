suites += {
  'name': 'target',
  'sources': files('../fuzz/core.c', 'core.c', 'tracer.c'),
  'dependencies': [target_dep],
  'args': ['--jobs=1'],
}

if cc.get_id() == 'clang'
  executable(
    'fuzz_core', files('../fuzz/core.c'),
    include_directories: tests_headers,
    dependencies: target_dep,
    c_args: '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
    link_args: '-fsanitize=fuzzer',
    build_by_default: false,
  )
endif
