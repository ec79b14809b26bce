unit_tests += {'name': 'copies', 'layer': cache,
               'sources': files('rig.c', 'test_keeping.c', 'test_reading.c')}
