suites += {
  'name': 'record',
  'sources': files(
    'calibration.c', 'label_rules.c', 'pacing.c', 'routes.c', 'schedule.c', 'sql.c', 'stop_policy.c',
    'suitability.c', 'weave.c',
  ),
  'dependencies': [record_dep],
}
