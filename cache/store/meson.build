cache_sources += files('claim.c', 'disk.c', 'files.c', 'folder.c', 'ids.c', 'lingering.c',
                       'marker.c', 'monitor.c', 'open_files.c', 'resident.c', 'space.c', 'store.c', 'transfer.c')
