foreach name : ['clock', 'descriptors', 'messages', 'path', 'pool', 'table']
  unit_tests += {'name': 'base-' + name, 'sources': files('test_' + name + '.c'), 'layer': base}
endforeach
