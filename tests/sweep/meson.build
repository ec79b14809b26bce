# The daemon's own objects, linked so that a test can fail their calls. It is never installed.
wrapped = [
  'malloc', 'calloc', 'realloc', 'reallocarray', 'aligned_alloc', 'strdup', 'strndup', 'fmemopen',
  'fopen64', 'opendir', 'fdopendir', 'event_base_new', 'event_new', 'mmap64', 'pthread_create',
  'io_uring_queue_init', 'io_uring_submit', 'read', 'write', 'pread64', 'pwrite64', 'getdents64',
  'lseek64', 'fsync', 'fdatasync', 'syncfs', 'sync_file_range', 'fallocate64', 'ftruncate64',
  'fchmod', 'flock', 'fstat64', 'fstatfs64', 'fstatvfs64', 'fstatat64', 'statx', 'faccessat',
  'mkdirat', 'unlinkat', 'renameat', 'renameat2', 'openat64', 'io_uring_wait_cqe_timeout',
  'sqlite3_exec', 'sqlite3_step', 'sqlite3_bind_int64', 'sqlite3_bind_null',
  'sqlite3_bind_blob64', 'sqlite3_file_control', 'sqlite3_wal_checkpoint_v2', 'sqlite3_open_v2',
  'sqlite3_prepare_v3']

executable('emberfsd-failing', 'plan.c', 'wrappers.c',
           objects: emberfsd.extract_objects('main.c'), dependencies: daemon,
           link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped))
