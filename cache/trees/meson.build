cache_sources += files('evict.c', 'pin.c', 'preload.c', 'refresh.c', 'status.c', 'walk.c')
