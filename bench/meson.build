executable('bare', 'bare.c', dependencies: arch_dep)
executable('convert', 'convert.c', dependencies: profile_dep)

bare_object = custom_target(
  input: 'bare_kernel.bpf.c', output: 'bare_kernel.bpf.o', depfile: 'bare_kernel.bpf.d',
  command: bpf_compile,
)
bare_program = custom_target(
  input: bare_object, output: 'bare_program.c', command: [embed, '@OUTPUT@', '@INPUT@'],
)
executable('bare_kernel', 'bare_kernel.c', bare_program, dependencies: record_dep)
