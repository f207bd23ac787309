suites += {
  'name': 'ruby',
  'sources': files(
    '../fuzz/values.c', '../fuzz/vm.c', 'boot.c', 'faults.c', 'path.c', 'probe.c', 'pthread.c',
    'stage.c', 'values.c', 'values_busy.c', 'values_cache.c', 'values_layout.c',
  ),
  'dependencies': [target_dep, ruby_dep],
}

if cc.get_id() == 'clang'
  vm_input = meson.project_source_root() / 'tests/fuzz/corpus/vm/3.4.8'
  foreach name, defines : {'vm': [], 'layout': ['-DFUZZ_LAYOUT="@0@"'.format(vm_input)]}
    executable(
      'fuzz_' + name, files('../fuzz/values.c', '../fuzz/vm.c', '../fuzz/vm_entry.c'),
      include_directories: tests_headers,
      dependencies: ruby_dep,
      c_args: defines,
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  endforeach
endif
