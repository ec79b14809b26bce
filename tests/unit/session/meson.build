unit_tests += [{'name': 'session', 'sources': files('rig.c', 'session.c'), 'layer': fuse}]
