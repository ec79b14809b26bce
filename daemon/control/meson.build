daemon_sources += files('client.c', 'request.c', 'request_types.c', 'server.c', 'socket.c',
                        'stats.c', 'tree_requests.c')
