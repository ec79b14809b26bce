cache_sources += files('evict.c', 'pin.c', 'preload.c', 'refresh.c', 'status.c', 'walk.c')
cache_sources += files('reviews.c', 'verify.c')
