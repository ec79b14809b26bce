fuse_sources += files('files.c', 'handles.c', 'index.c', 'moves.c', 'nodes.c', 'slab.c', 'tables.c')
