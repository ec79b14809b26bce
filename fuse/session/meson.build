fuse_sources += files('region.c')
