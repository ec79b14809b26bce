cache_sources += files('preload.c', 'refresh.c', 'status.c', 'walk.c')
