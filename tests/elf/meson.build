elf_fixture = files('fixture.c')
suites += {
  'name': 'elf',
  'sources': elf_fixture + files('image_test.c', 'space_test.c', 'types_test.c'),
  'dependencies': [elf_dep, target_dep],
}
