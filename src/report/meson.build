report_sources = files(
  'formats/callgrind.c', 'formats/collapsed.c', 'formats/dot.c', 'formats/formats.c',
  'formats/pprof.c', 'formats/speedscope.c', 'formats/stackprof.c', 'formats/trace.c',
  'formats/firefox/counters.c', 'formats/firefox/firefox.c', 'formats/firefox/holders.c',
  'formats/firefox/markers.c', 'formats/firefox/marker_data.c', 'formats/firefox/memory.c',
  'formats/firefox/meta.c', 'formats/firefox/samples.c', 'formats/firefox/tables.c',
  'formats/firefox/tracks.c',
  'formats/flamegraph/captions.c', 'formats/flamegraph/data.c', 'formats/flamegraph/flamegraph.c',
  'formats/flamegraph/html.c', 'formats/flamegraph/svg.c',
  'output/grid.c', 'output/json_out.c', 'output/markdown.c', 'output/page.c', 'output/phrase.c',
  'output/sink.c', 'output/source.c', 'output/writers.c', 'text/annotate.c', 'text/memory.c',
  'text/deaths.c',
  'text/labels.c', 'text/overview.c', 'text/requests.c', 'text/requires.c', 'text/rows.c',
  'text/sentences.c', 'text/tables.c', 'text/text.c', 'text/threads.c',
)
report_sources += custom_target(
  'pprof_messages',
  input: 'formats/pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [
    find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@/formats', '--c_out=@OUTDIR@',
    '@INPUT@',
  ],
)

# A page's scripts are joined into one, each after those that it uses as it starts.
page = 'formats/flamegraph/page'
page_common_scripts = files(page / 'dom.js', page / 'choices.js')
flamegraph_script = custom_target(
  'flamegraph_script',
  input: page_common_scripts + files(
    page / 'format.js', page / 'profile.js', page / 'threads.js', page / 'calls.js',
    page / 'tree.js', page / 'view.js', page / 'graph.js', page / 'tooltip.js', page / 'table.js',
    page / 'panel.js', page / 'controls.js', page / 'comparison.js', page / 'page.js',
  ),
  output: 'flamegraph.js',
  command: ['cat', '@INPUT@'],
  capture: true,
)
flamegraph_style = custom_target(
  'flamegraph_style',
  input: [page / 'page.css', page / 'tables.css'],
  output: 'flamegraph.css',
  command: ['cat', '@INPUT@'],
  capture: true,
)
report_sources += custom_target(
  'flamegraph_page',
  input: [page / 'page.html', flamegraph_style, flamegraph_script],
  output: 'flamegraph_page.c',
  command: [embed, '@OUTPUT@', '@INPUT@'],
)
report_needs = [
  profile_dep,
  dependency('jansson', static: static),
  dependency('libprotobuf-c', static: static),
  cc.find_library('m'),
]
report_dep = declare_dependency(
  dependencies: report_needs,
  link_with: static_library('report', report_sources, dependencies: report_needs),
)
