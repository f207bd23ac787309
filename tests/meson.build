tests_headers = include_directories('.')

# A folder adds its suite to `suites`: a name, sources and dependencies. Every suite
# can include "support/support.h". A slow suite also has `quick`: a filter for those of its tests
# that `scripts/test --quick` runs, or '' for none. One with a `group` runs only when that is
# asked for.
suites = []
subdir('support')
foreach folder : [
  'base', 'arch', 'target', 'elf', 'ruby', 'native', 'profile', 'record', 'report', 'diff', 'http',
  'inspect', 'daemon', 'cli', 'facts', 'e2e',
]
  subdir(folder)
endforeach

subdir('packaging')
subdir('guest')

# Meson would pick this byte at random, and the Rubies under test inherit it. Ruby 3.1's collector
# marks words that were never written, and crashes if they look like addresses. Neither this byte nor
# its complement makes them look so.
test_environment = {'MALLOC_PERTURB_': '165'}

foreach suite : suites
  program = executable(
    suite['name'] + '_tests', suite['sources'],
    dependencies: [support_dep] + suite['dependencies'],
  )
  needs = [rbsample] + fixtures + suite.get('depends', [])
  args = suite.get('args', [])
  test(
    suite['name'], program,
    env: test_environment,
    depends: needs, args: args, suite: suite.get('group', []), timeout: suite.get('timeout', 900),
  )
  quick = suite.get('quick', '*')
  if quick != ''
    test(
      suite['name'] + '-quick', program,
      env: test_environment,
      depends: needs, args: args + ['--filter', quick], suite: 'quick', timeout: 900,
    )
  endif
  alias_target(suite['name'] + '-suite', program, needs)
endforeach

if get_option('b_sanitize') == 'none'
  check_modules = find_program('../scripts/check-modules')
  foreach name, kind : {'modules': [], 'modules-quick': 'quick'}
    test(name, check_modules, args: meson.project_build_root(), depends: rbsample, suite: kind, timeout: 300)
  endforeach
endif

add_test_setup('whole', is_default: true, exclude_suites: ['quick', 'guests'])
