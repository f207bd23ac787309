project(
  'rbsample', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wmissing-prototypes', '-Wvla', '-D_GNU_SOURCE',
  '-fsigned-char', # as on x86-64, so that text is handled alike on every processor
  '-DRBSAMPLE_VERSION="@0@"'.format(meson.project_version()),
  language: 'c',
)
headers = include_directories('include')
embed = files('scripts/embed')

# Every library that rbsample links is looked up with `static: static`.
static = get_option('static')
if static and get_option('b_sanitize') != 'none'
  error('The sanitizers cannot be linked statically. Use another build folder for them.')
endif

# Each module defines NAME_dep, and lists the modules that it may use.
subdir('src/base')
subdir('src/arch')
subdir('src/elf')
subdir('src/target')
subdir('src/host')
subdir('src/ruby')
subdir('src/native')
subdir('src/profile')
subdir('src/record')
subdir('src/inspect')
subdir('src/report')
subdir('src/diff')
subdir('src/http')
subdir('src/daemon')
subdir('src/cli')

# The map says which archives went in, and so whose licences must go with the binary.
link_map = meson.current_build_dir() / 'rbsample.map'
rbsample = executable(
  'rbsample', cli_main,
  dependencies: cli_dep,
  link_args: ['-Wl,-z,relro,-z,now'] + (static ? ['-static', '-Wl,-Map=' + link_map] : []),
  install: true,
)

subdir('packaging')
subdir('bench')

criterion = dependency('criterion', required: get_option('tests'))
if criterion.found()
  subdir('fixtures')
  subdir('tests')
endif
