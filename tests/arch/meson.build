# The tests of an architecture take their answers from its own headers and assembler.
arch_tests = files('arch_test.c', 'aarch64/encoding_test.c')
if host_machine.cpu_family() == 'x86_64'
  arch_tests += files('x86_64/encoding_test.c')
endif
suites += {
  'name': 'arch',
  'sources': arch_tests,
  'dependencies': [arch_dep, dependency('libunwind').partial_dependency(compile_args: true)],
}
