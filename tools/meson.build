cli_sources = files('cli/call.c', 'cli/command.c', 'cli/location.c', 'cli/main.c', 'cli/output.c',
                    'cli/pin_options.c', 'cli/trees.c', 'cli/users.c')
cli_sources += files('cli/breakdown.c')
cli_commands = files('cli/mount.c', 'cli/preload.c', 'cli/refresh.c', 'cli/stats.c',
                     'cli/status.c', 'cli/unmount.c', 'cli/verify.c')
cli_commands += files('cli/evict.c', 'cli/pin.c', 'cli/pins.c', 'cli/policy.c', 'cli/unpin.c')
cli_commands += files('cli/config.c', 'cli/configured.c', 'cli/handover.c', 'cli/reload.c',
                      'cli/upgrade.c')
cli_commands += files('cli/name_list.c', 'cli/preloads.c', 'cli/progress.c')
cli_commands += files('cli/top.c', 'cli/top_live.c', 'cli/top_report.c', 'cli/top_view.c',
                      'cli/screen.c')
cli_commands += files('cli/doctor/daemon.c', 'cli/doctor/doctor.c', 'cli/doctor/findings.c',
                      'cli/doctor/folders.c', 'cli/doctor/machine.c', 'cli/doctor/probe.c')

emberfs = executable('emberfs', cli_sources, cli_commands, dependencies: policy, install: true)

foreach name : ['emberfs', 'emberfsd']
  install_data('completion/emberfs.bash', rename: name,
               install_dir: get_option('datadir') / 'bash-completion/completions')
endforeach

subdir('mount')
