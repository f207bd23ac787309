libelf = dependency('libelf', static: static)
elf_libraries = [arch_dep, libelf, dependency('libdw', static: static), dependency('zlib', static: static)]
elf_sources = files(
  'cache.c', 'debug.c', 'exports.c', 'fetcher.c', 'file.c', 'frames.c', 'headers.c', 'image.c',
  'index.c', 'infer.c', 'libc.c', 'regions.c', 'rules.c', 'space.c', 'symbols.c', 'types.c',
)
elf_libraries += dependency('threads')
# Only its header is needed here: the library is loaded when there is something to fetch.
if not static and cc.has_header('elfutils/debuginfod.h')
  elf_sources += files('debuginfod.c')
  elf_libraries += cc.find_library('dl')
else
  elf_sources += files('debuginfod_absent.c')
endif
if static and libelf.version() == '0.192' and not cc.has_function('eu_tsearch', dependencies: libelf)
  elf_sources += files('missing_0_192.c')
endif
elf_dep = declare_dependency(
  dependencies: elf_libraries,
  link_with: static_library('elf_module', elf_sources, dependencies: elf_libraries),
)
