daemon_sources += files('contract.c', 'family.c', 'heap.c', 'holder.c', 'keeper.c', 'oom.c',
                        'places.c', 'streams.c', 'supervisor.c', 'worker.c')
daemon_sources += files('notify.c', 'watchdog.c')
