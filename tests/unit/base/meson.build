foreach name : ['clock', 'descriptors', 'messages', 'path', 'pool', 'table']
  unit_tests += {'name': 'base-' + name, 'sources': files('test_' + name + '.c'), 'layer': base}
endforeach

# On policy, which checks the rules in it.
unit_tests += {'name': 'base-config', 'sources': files('test_config.c'), 'layer': policy}
