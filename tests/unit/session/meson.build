unit_tests += [{'name': 'session', 'sources': files('rig.c', 'session.c'), 'layer': fuse}]
unit_tests += [{'name': 'streak', 'sources': files('test_streak.c'), 'layer': fuse}]
