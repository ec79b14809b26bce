fuse_sources += files()
