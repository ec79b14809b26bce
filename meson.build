project('emberfs', 'c', version: '0.1.0', license: 'Apache-2.0', meson_version: '>=0.56',
        default_options: ['c_std=c11', 'warning_level=2', 'werror=true',
                          'buildtype=debugoptimized'])

add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DFUSE_USE_VERSION=35',
                      '-DEMBERFS_VERSION="@0@"'.format(meson.project_version()),
                      '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
                      '-Wno-unused-parameter', language: 'c')

headers = include_directories('include')
threads = dependency('threads')
libfuse = dependency('fuse3', version: '>=3.10')
liburing = dependency('liburing')
sqlite = dependency('sqlite3')
libevent = [dependency('libevent'), dependency('libevent_pthreads')]
jansson = dependency('jansson')
inih = dependency('inih')
xxhash = dependency('libxxhash')
if meson.get_compiler('c').has_function('XXH3_64bits_dispatch', dependencies: xxhash,
                                        prefix: '#include <xxh_x86dispatch.h>')
  add_project_arguments('-DHAVE_XXHASH_DISPATCH', language: 'c')
endif

# One static library a layer. Each links only to those before it, so the linker keeps the order.
subdir('base')
subdir('policy')
subdir('cache')
subdir('fuse')
subdir('daemon')
subdir('tools')
subdir('systemd')
subdir('deploy/slurm')
subdir('docs/man')
if get_option('tests')
  subdir('tests')
endif
