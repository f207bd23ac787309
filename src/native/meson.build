native_libraries = [
  elf_dep,
  # libunwind_tables.c replaces a function whose arguments change after 1.8.
  dependency('libunwind-ptrace', version: '< 1.9', static: static),
  dependency('libunwind-generic', static: static),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
native_dep = declare_dependency(
  # Debian's archives of libunwind are not position-independent.
  link_args: static ? ['-no-pie'] : [],
  dependencies: native_libraries,
  link_with: static_library(
    'native',
    files('guess.c', 'jit.c', 'libunwind.c', 'libunwind_tables.c', 'link.c', 'names.c', 'signal.c', 'sites.c', 'unwind.c'),
    dependencies: native_libraries,
  ),
)
