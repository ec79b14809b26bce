cache_sources += files('ahead.c', 'buffer.c', 'copies.c', 'copy.c',
                       'fill.c', 'index.c', 'lend.c', 'load.c', 'order.c', 'preload.c', 'read.c', 'recall.c',
                       'reclaim.c', 'record.c', 'room.c', 'seal.c', 'settle.c', 'stored.c',
                       'sums.c', 'sweep.c', 'write.c')
cache_sources += files('draft.c', 'names.c', 'reservation.c', 'review.c', 'scrub.c', 'treat.c')
