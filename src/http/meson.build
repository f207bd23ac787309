http_sources = files(
  'address.c', 'connections.c', 'http.c', 'token.c', 'viewer.c',
)
http_needs = [
  report_dep,
  dependency('libevent_core', static: static),
  dependency('libevent_extra', static: static),
]
http_dep = declare_dependency(
  dependencies: http_needs,
  link_with: static_library('http', http_sources, dependencies: http_needs),
)
