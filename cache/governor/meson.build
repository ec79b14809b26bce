cache_sources += files('configured.c', 'decide.c', 'governor.c', 'pin_list.c', 'pin_set.c',
                       'pins.c', 'reclassify.c')
