fuse_sources += files('acquire.c', 'adoption.c', 'attributes.c', 'call.c', 'filesystem.c',
                      'folders.c', 'lookup.c', 'notify.c', 'open.c', 'origin.c', 'parking.c', 'placement.c',
                      'read.c', 'release.c', 'route.c', 'xattrs.c')
