facts_slice = [
  'backtrace/matches_ruby_on_stripped_*',
  'errors/*',
  'layout/printed_from_a_file_*',
  'owners/are_named_*_4_0_6',
]

# End-to-end tests that estimate nothing and need no CPU of their own, so they run side by side.
suites += {
  'name': 'facts',
  'sources': files(
    'backtrace.c', 'cores.c', 'debuginfod.c', 'errors.c', 'layouts.c', 'layouts_dwarf.c', 'locals.c',
    'owners.c', 'peers.c', 'rights.c',
  ),
  'dependencies': [profile_dep, target_dep],
  'quick': '@(' + '|'.join(facts_slice) + ')',
}
