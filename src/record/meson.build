record_sources = files(
  'recorder.c',
  'allocations/adoption.c', 'allocations/aiming.c', 'allocations/allocations.c',
  'allocations/blocks.c', 'allocations/calibration.c', 'allocations/faults.c', 'allocations/hits.c',
  'allocations/mallocs.c', 'allocations/new_objects.c', 'allocations/pacing.c',
  'allocations/refills.c', 'allocations/retention.c', 'allocations/samples.c', 'allocations/stops.c',
  'allocations/survivors.c', 'allocations/watchpoint_set.c',
  'assemble/activity.c', 'assemble/compose.c', 'assemble/intern.c', 'assemble/running_line.c',
  'assemble/tracks.c',
  'assemble/weave.c',
  'capture/account.c', 'capture/capture.c', 'capture/cpu.c', 'capture/fiber_state.c',
  'capture/fibers.c', 'capture/foreign.c', 'capture/naming.c', 'capture/peers.c', 'capture/sample.c',
  'capture/thread_state.c',
  'capture/threads.c',
  'discovery/candidate.c', 'discovery/core.c', 'discovery/debug_files.c', 'discovery/discovery.c', 'discovery/target.c',
  'labels/calls.c', 'labels/keyed.c', 'labels/labeller.c', 'labels/nesting.c',
  'labels/routes.c', 'labels/rules.c',
  'labels/sql.c', 'labels/sql_tokens.c', 'labels/template.c',
  'sampler/pace.c', 'sampler/sampler.c', 'sampler/schedule.c',
  'sources/choice.c', 'sources/copy.c', 'sources/no_stop_source.c', 'sources/ptrace_source.c',
  'sources/kernel_source.c', 'sources/stop_policy.c',
  'stream/exact.c', 'stream/replay.c', 'stream/stream.c', 'stream/suitability.c',
)
record_sources += custom_target(
  'builtin_rules',
  input: 'labels/builtin_rules.json',
  output: 'builtin_rules.c',
  command: [embed, '@OUTPUT@', '@INPUT@'],
)
record_needs = [host_dep, ruby_dep, native_dep, profile_dep]
record_dep = declare_dependency(
  dependencies: record_needs,
  link_with: static_library('record', record_sources, dependencies: record_needs),
)
