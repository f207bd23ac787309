cli_dep = [inspect_dep, diff_dep, daemon_dep]
cli_main = files(
  'arguments.c', 'limits.c', 'message.c', 'output.c', 'reading.c', 'recordings.c', 'sampling_options.c',
  'signals.c', 'sources.c',
  'commands/annotate.c', 'commands/compare.c', 'commands/daemon.c', 'commands/diff.c',
  'commands/doctor.c', 'commands/gate.c', 'commands/heap.c', 'commands/heap_output.c',
  'commands/layout.c', 'commands/main.c',
  'commands/record.c', 'commands/report.c', 'commands/requests.c', 'commands/snapshot.c', 'commands/view.c',
  'record/conversion.c', 'record/files.c', 'record/loop.c', 'record/progress.c', 'record/summary.c',
  'snapshot/json.c', 'snapshot/text.c', 'snapshot/verdict.c', 'snapshot/words.c',
  'top/screen.c', 'top/terminal.c', 'top/top.c', 'top/window.c',
)
