daemon_sources += files('client.c', 'links.c', 'request.c', 'request_types.c', 'server.c',
                        'socket.c', 'stats.c', 'tree_requests.c')
