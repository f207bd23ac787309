doc_dir = get_option('datadir') / 'doc' / 'rbsample'
install_data('../LICENSE', '../README.md', install_dir: doc_dir)
install_subdir('../docs', install_dir: doc_dir)
install_subdir('kubernetes', install_dir: doc_dir / 'packaging')

installed_program = get_option('prefix') / get_option('bindir') / 'rbsample'
packaged = [custom_target(
  'unit',
  input: 'systemd/rbsample.service',
  output: 'rbsample.service',
  command: ['sed', 's|=/usr/bin/rbsample|=@0@|'.format(installed_program), '@INPUT@'],
  capture: true,
  install: true,
  install_dir: 'lib/systemd/system',
)]

ruby_program = find_program('ruby', required: get_option('manual'))
if ruby_program.found()
  # Each is made from the built binary's --help, so it cannot fall behind the options.
  foreach name, folder : {
    'rbsample.1': get_option('mandir') / 'man1',
    'rbsample.bash': get_option('datadir') / 'bash-completion' / 'completions',
    '_rbsample': get_option('datadir') / 'zsh' / 'site-functions',
    'rbsample.fish': get_option('datadir') / 'fish' / 'vendor_completions.d',
  }
    packaged += custom_target(
      name,
      input: 'manual' / name + '.erb',
      output: name,
      command: [ruby_program, files('manual/render.rb'), rbsample, '@INPUT@'],
      depend_files: files('manual/help.rb', 'manual/quoting.rb'),
      capture: true,
      install: true,
      install_dir: folder,
    )
  endforeach
endif

if static
  packaged += custom_target(
    'notices',
    output: 'NOTICES',
    command: [files('notices'), link_map, meson.get_external_property('sys_root', '')],
    depends: rbsample,
    capture: true,
    install: true,
    install_dir: doc_dir,
  )
endif

alias_target('packaged', rbsample, packaged)
