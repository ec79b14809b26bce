daemon_sources += files('client.c', 'pin_requests.c', 'request.c', 'request_types.c', 'server.c', 'socket.c',
                        'stats.c', 'tree_requests.c')
daemon_sources += files('rule_requests.c')
daemon_sources += files('reload_requests.c', 'upgrade_requests.c', 'usage_requests.c')
daemon_sources += files('preload_request.c', 'preloads.c')
