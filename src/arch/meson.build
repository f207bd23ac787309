architectures = {
  'aarch64': files(
    'aarch64/aarch64.c', 'aarch64/follow.c', 'aarch64/frames.c', 'aarch64/gc_accessor.c', 'aarch64/registers.c',
  ),
  'x86_64': files(
    'x86_64/decode.c', 'x86_64/follow.c', 'x86_64/frames.c', 'x86_64/gc_accessor.c',
    'x86_64/registers.c', 'x86_64/x86_64.c',
  ),
}
if host_machine.cpu_family() not in architectures
  error('rbsample does not run on @0@ processors yet.'.format(host_machine.cpu_family()))
endif

arch_sources = files('arch.c')
foreach name, sources : architectures
  arch_sources += sources
endforeach
# Of libdw it uses only the types.
arch_needs = [base_dep, dependency('libdw', static: static).partial_dependency(compile_args: true)]
arch_dep = declare_dependency(
  dependencies: arch_needs,
  link_with: static_library(
    'arch', arch_sources,
    c_args: '-DHOST_ARCH=arch_' + host_machine.cpu_family(),
    dependencies: arch_needs,
  ),
)
