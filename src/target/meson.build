target_sources = files(
  'core/dump.c', 'core/libraries.c', 'core/link_map.c', 'core/process.c', 'core/tasks.c',
  'kernel/aimers.c', 'kernel/events.c', 'kernel/process.c', 'kernel/program.c', 'kernel/request.c',
  'kernel/ring.c', 'kernel/traps.c',
  'live/access.c', 'live/files.c', 'live/maps.c', 'live/pagemap.c',
  'live/process.c', 'live/procfs.c', 'live/tasks.c',
  'live/blocked_time.c', 'live/calls.c', 'live/death.c', 'live/others.c', 'live/sockets.c',
  'live/thread_status.c',
  'ptrace/alarm.c', 'ptrace/page_faults.c',
  'ptrace/registers.c', 'ptrace/syscalls.c', 'ptrace/tracer.c',
  'ptrace/tracer_job.c', 'ptrace/watchdog.c', 'ptrace/watchpoint.c',
)

# Debian and Ubuntu keep the kernel's asm/ headers in a folder that clang searches only for the host.
kernel_headers = '@0@/usr/include/@1@-linux-gnu'.format(
  meson.get_external_property('sys_root', ''), host_machine.cpu_family(),
)
libbpf = dependency('libbpf', version: '>= 0.5', static: static)
bpf_compile = [
  find_program('clang'), '-target', 'bpf', '-mcpu=v2', '-O2', '-g', '-ffreestanding',
  '-Wall', '-Wextra', '-Wconversion', '-Werror',
  '-fdebug-prefix-map=' + meson.project_source_root() + '=.', '-fdebug-compilation-dir=.',
  '-I' + meson.project_source_root() / 'include', '-idirafter', kernel_headers,
  '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]
bpf_object = custom_target(
  input: 'kernel/capture.bpf.c', output: 'capture.bpf.o', depfile: 'capture.bpf.d',
  command: bpf_compile,
)
target_sources += custom_target(
  input: bpf_object, output: 'bpf_program.c', command: [embed, '@OUTPUT@', '@INPUT@'],
)
target_needs = [elf_dep, libbpf, cc.find_library('rt'), dependency('threads')]
target_dep = declare_dependency(
  dependencies: target_needs,
  link_with: static_library('target', target_sources, dependencies: target_needs),
)
