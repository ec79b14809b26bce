fuse_sources += files('acquire.c', 'adoption.c', 'alter.c', 'attributes.c',
                      'call.c', 'change.c', 'create.c', 'filesystem.c', 'folders.c', 'locks.c',
                      'lookup.c', 'lookup_many.c', 'modification.c', 'notify.c', 'open.c', 'origin.c',
                      'parking.c', 'placement.c', 'read.c', 'release.c', 'rename.c', 'route.c',
                      'keeping.c', 'vanished.c',
                      'write.c', 'xattrs.c')
fuse_sources += files('appended.c')
