base_sources = files('address.c', 'cache_home.c', 'clock.c', 'config.c', 'config_disks.c',
                     'config_text.c', 'descriptors.c', 'failure.c', 'json_name.c', 'log.c',
                     'mount_table.c', 'options.c', 'path.c', 'path_walk.c', 'pool.c', 'protocol.c',
                     'settings.c', 'table.c', 'units.c')

base_needs = [threads, xxhash, inih, jansson]
base = declare_dependency(
  link_with: static_library('base-layer', base_sources, include_directories: headers,
                            dependencies: base_needs),
  include_directories: headers,
  dependencies: base_needs)
