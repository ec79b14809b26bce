cache_sources = files('cache.c')
subdir('source')
subdir('store')
subdir('catalog')
subdir('copies')
subdir('metadata')
subdir('governor')
subdir('trees')
subdir('usage')

cache_needs = [policy, liburing, sqlite]
cache = declare_dependency(
  link_with: static_library('cache-layer', cache_sources, dependencies: cache_needs),
  dependencies: cache_needs)
