executable('read-files', 'read_files.c', dependencies: base)
