foreach name : ['json_name', 'mount_table', 'path_walk', 'settings', 'units']
  unit_tests += {'name': 'control-' + name, 'sources': files('test_' + name + '.c'), 'layer': base}
endforeach

# On base alone, which proves that the parser needs nothing of the daemon.
unit_tests += {'name': 'control-request', 'layer': base,
               'sources': files('test_request.c', '../../../daemon/control/request.c')}
