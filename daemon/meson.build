daemon_sources = files('contract.c')
subdir('keeper')
subdir('control')
subdir('metrics')

daemon_needs = [fuse, libevent, jansson]
daemon = declare_dependency(
  link_with: static_library('daemon-layer', daemon_sources, dependencies: daemon_needs),
  dependencies: daemon_needs)

emberfsd = executable('emberfsd', 'main.c', dependencies: daemon, install: true)
