unit_tests += []
foreach name : ['rules', 'rule_properties', 'ledger']
  unit_tests += {'name': 'policy-' + '-'.join(name.split('_')),
                 'sources': files('test_' + name + '.c'), 'layer': policy}
endforeach
unit_tests += [{'name': 'policy-eviction', 'sources': files('test_eviction.c'), 'layer': policy}]
