base_sources = files()

base_needs = [threads, xxhash, jansson]
base = declare_dependency(
  link_with: static_library('base-layer', base_sources, include_directories: headers,
                            dependencies: base_needs),
  include_directories: headers,
  dependencies: base_needs)
