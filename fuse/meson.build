fuse_sources = []
subdir('session')
subdir('tables')
subdir('operations')

fuse_needs = [cache, libfuse]
fuse = declare_dependency(
  link_with: static_library('fuse-layer', fuse_sources, dependencies: fuse_needs),
  dependencies: fuse_needs)
