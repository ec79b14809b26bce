if meson.get_compiler('c').has_header('slurm/spank.h')
  slurm_shared = static_library('slurm-shared', 'child.c', 'text.c', dependencies: base)
  slurm_agent_folder = get_option('libexecdir') / 'emberfs'
  slurm_plugin_folder = get_option('libdir') / 'emberfs'

  executable('slurm-agent', 'agent.c', link_with: slurm_shared, dependencies: base,
             install: true, install_dir: slurm_agent_folder)

  slurm_paths = {
    'AGENT': get_option('prefix') / slurm_agent_folder / 'slurm-agent',
    'PROGRAM': get_option('prefix') / get_option('bindir') / 'emberfs',
    'PLUGIN': get_option('prefix') / slurm_plugin_folder / 'spank_emberfs.so',
  }
  # Slurm has symbols such as log_* of its own, so those of our libraries stay private.
  shared_module('spank_emberfs', 'plugin.c', 'notes.c', name_prefix: '',
                c_args: ['-DEMBERFS_AGENT="@0@"'.format(slurm_paths['AGENT']),
                         '-DEMBERFS_PROGRAM="@0@"'.format(slurm_paths['PROGRAM'])],
                link_args: ['-Wl,--exclude-libs,ALL', '-Wl,-Bsymbolic-functions'],
                link_with: slurm_shared, dependencies: base,
                install: true, install_dir: slurm_plugin_folder)
  configure_file(input: 'plugstack.conf.in', output: 'plugstack.conf', configuration: slurm_paths,
                 install_dir: get_option('datadir') / 'emberfs' / 'slurm')
endif
