daemon_sources = files(
  'daemon.c',
  'api/metrics.c', 'api/overview.c', 'api/query.c', 'api/render.c', 'api/scrape.c', 'api/service.c',
  'store/file_list.c', 'store/folder_lock.c', 'store/saver.c', 'store/store.c', 'store/worker.c',
)
daemon_script = custom_target(
  'daemon_script',
  input: page_common_scripts + files(
    'api/page/api.js', 'api/page/times.js', 'api/page/chart.js', 'api/page/processes.js',
    'api/page/daemon.js',
  ),
  output: 'daemon.js',
  command: ['cat', '@INPUT@'],
  capture: true,
)
daemon_sources += custom_target(
  'daemon_page',
  input: ['api/page/daemon.html', 'api/page/daemon.css', daemon_script],
  output: 'daemon_page.c',
  command: [embed, '@OUTPUT@', '@INPUT@'],
)
daemon_needs = [record_dep, http_dep]
daemon_dep = declare_dependency(
  dependencies: daemon_needs,
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_needs),
)
