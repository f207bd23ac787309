suites += {
  'name': 'native',
  'sources': elf_fixture + files(
    'frames_test.c', 'musl_test.c', 'names_test.c', 'ruby_test.c', 'subject.c',
  ),
  'dependencies': [native_dep, target_dep],
}
