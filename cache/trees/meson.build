cache_sources += files('evict.c', 'pin.c', 'preload.c', 'refresh.c', 'status.c', 'walk.c')
cache_sources += files('fetch.c', 'plan_pins.c', 'reviews.c', 'survey.c', 'verify.c')
