unit_tests += [{'name': 'metadata', 'layer': cache,
                'sources': files('rig.c', 'test_access.c', 'test_changes.c', 'test_freshness.c',
                                 'test_memory.c', 'test_vouchers.c')}]
