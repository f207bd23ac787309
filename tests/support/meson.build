support_args = [
  '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
  '-DHOST_CPU="@0@"'.format(host_machine.cpu_family()),
  '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
]
support_needs = [base_dep, criterion, dependency('jansson'), cc.find_library('m')]
support_dep = declare_dependency(
  compile_args: support_args,
  include_directories: tests_headers,
  dependencies: support_needs,
  link_with: static_library(
    'support',
    files(
      'backtrace.c', 'browser.c', 'child.c', 'collapsed.c', 'firefox.c', 'harness.c', 'json.c', 'measure.c',
      'observe.c', 'rubies.c', 'test.c',
    ),
    c_args: support_args,
    include_directories: tests_headers,
    dependencies: support_needs,
  ),
)

suites += {
  'name': 'support',
  'sources': files('measure_test.c'),
  'dependencies': [],
  'depends': [executable('measure_subject', 'measure_subject.c', dependencies: support_dep)],
}
