base_sources = files('address.c', 'clock.c', 'descriptors.c', 'failure.c', 'log.c', 'path.c', 'pool.c',
                     'table.c')

base_sources += files('json_name.c', 'mount_table.c', 'options.c', 'path_walk.c', 'protocol.c',
                      'settings.c', 'units.c')
base_sources += files('config.c', 'config_disks.c', 'config_text.c')
base_sources += files('cache_home.c')

base_needs = [threads, xxhash, inih, jansson]
base = declare_dependency(
  link_with: static_library('base-layer', base_sources, include_directories: headers,
                            dependencies: base_needs),
  include_directories: headers,
  dependencies: base_needs)
