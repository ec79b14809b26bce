# Beneath the prefix: systemd reads these folders under both /usr and /usr/local.
configure_file(input: 'emberfs@.service.in', output: 'emberfs@.service',
               configuration: {'BINDIR': get_option('prefix') / get_option('bindir')},
               install_dir: 'lib/systemd/system')
executable('emberfs-generator', 'generator.c', dependencies: mount_helpers,
           install: true, install_dir: 'lib/systemd/system-generators')
