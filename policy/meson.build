policy_sources = []
policy_sources += files('database.c', 'eviction.c')

policy_sources += files('eviction_group.c', 'eviction_heap.c', 'eviction_history.c',
                        'eviction_trend.c')

subdir('rules')
subdir('ledger')

policy_needs = [base, sqlite, xxhash]
policy = declare_dependency(
  link_with: static_library('policy-layer', policy_sources, dependencies: policy_needs),
  dependencies: policy_needs)
