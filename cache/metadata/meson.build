cache_sources += files('capacity.c', 'changes.c', 'contradiction.c', 'direct.c', 'facts.c',
                       'kept.c', 'memory.c', 'metadata.c', 'opacity.c', 'permission.c', 'record.c',
                       'vouchers.c', 'walk.c', 'xattrs.c')
