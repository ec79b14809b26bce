unit_tests += {'name': 'usage', 'sources': files('test_usage.c'), 'layer': cache}
