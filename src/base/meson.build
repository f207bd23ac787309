xxhash = dependency('libxxhash', static: static)
base_dep = declare_dependency(
  include_directories: headers,
  dependencies: xxhash,
  link_with: static_library(
    'base',
    files(
      'alloc.c', 'amount.c', 'clock.c', 'companion.c', 'credentials.c', 'error.c', 'file.c',
      'memory.c', 'moment.c', 'rights.c', 'signal_name.c',
      'strings.c', 'table.c', 'text.c', 'transcode.c',
    ),
    c_args: '-DRBSAMPLE_STATIC=@0@'.format(static.to_int()),
    include_directories: headers,
    dependencies: xxhash,
  ),
)
