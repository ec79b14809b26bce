mount_helpers = declare_dependency(
  link_with: static_library('mount-helpers', 'helper.c', 'request.c', dependencies: base),
  include_directories: include_directories('.'),
  dependencies: base)

# The second is for the type as the mount table spells it.
foreach name : ['mount.emberfs', 'mount.fuse.emberfs']
  executable(name, 'mount.c', dependencies: mount_helpers,
             c_args: '-DEMBERFS_DAEMON="@0@"'.format(
               get_option('prefix') / get_option('bindir') / 'emberfsd'),
             install: true, install_dir: get_option('sbindir'))
endforeach
executable('umount.fuse.emberfs', 'umount.c', dependencies: mount_helpers,
           install: true, install_dir: get_option('sbindir'))
