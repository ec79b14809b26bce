unit_tests += [
  {'name': 'store', 'sources': files('rig.c', 'test_store.c'), 'layer': cache},
  {'name': 'catalog', 'sources': files('rig.c', 'test_catalog.c'), 'layer': cache},
]
