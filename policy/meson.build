policy_sources = []
policy_sources += files('database.c', 'eviction.c')

policy_needs = [base, sqlite]
policy = declare_dependency(
  link_with: static_library('policy-layer', policy_sources, dependencies: policy_needs),
  dependencies: policy_needs)
