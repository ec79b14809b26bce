cache_sources += files('access.c', 'anchor.c', 'call.c', 'caller.c', 'change.c', 'file.c',
                       'identity.c', 'listing.c', 'mounts.c', 'resolve.c', 'source.c', 'watch.c',
                       'project.c', 'write.c')
