unit_tests += [
  {'name': 'source-parts', 'sources': files('test_parts.c'), 'layer': cache},
  {'name': 'source-calls', 'sources': files('test_calls.c', 'scene.c'), 'layer': cache},
  {'name': 'trees', 'sources': files('test_trees.c', 'scene.c'), 'layer': cache},
]
