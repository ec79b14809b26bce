daemon_sources += files('families.c', 'page.c', 'server.c')
