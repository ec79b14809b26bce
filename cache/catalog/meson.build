cache_sources += files('catalog.c', 'readers.c', 'volume.c', 'writer.c')
cache_sources += files('names.c')
cache_sources += files('extents.c')
