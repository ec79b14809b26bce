executable('read-files', 'read_files.c', dependencies: base)
executable('replay', 'replay.c', 'replay_traces.c', dependencies: policy)
