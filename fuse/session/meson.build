fuse_sources += files('blame.c', 'crew.c', 'handshake.c', 'mount.c', 'process.c', 'protocol.c', 'region.c',
                      'requests.c', 'session.c', 'slots.c', 'streak.c')
