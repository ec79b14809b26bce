daemon_sources += files('family.c', 'heap.c', 'holder.c', 'keeper.c', 'notify.c', 'oom.c',
                        'places.c', 'streams.c', 'supervisor.c', 'watchdog.c', 'worker.c')
