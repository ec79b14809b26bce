fuse_sources += files('crew.c', 'handshake.c', 'mount.c', 'process.c', 'protocol.c', 'region.c',
                      'requests.c', 'session.c', 'slots.c')
