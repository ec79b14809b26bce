emberfsd(8)

# NAME

emberfsd, mount.emberfs - the daemon of an emberfs mount

# SYNOPSIS

*emberfsd* _SOURCE_ _MOUNTPOINT_ [_options_]++
*emberfsd* *--config* _FILE_ [_options_]++
*mount -t emberfs* [*-o* _options_] _SOURCE_ _MOUNTPOINT_++
*systemctl start* emberfs@_NAME_

# DESCRIPTION

emberfsd shows _SOURCE_ at _MOUNTPOINT_, and keeps what is read on local disks.
*emberfs mount*, the unit and the mount helper all start it. It returns once the
mount serves, and logs to syslog from then on. The mount is always *nosuid* and
*nodev*, and takes *noexec* and *ro* from the source.

It runs as three processes. The keeper holds the mount, the worker does the
work, and the holder keeps the worker's files open while it is replaced. Jobs
outlive any worker, but not the keeper, so never kill these by name.

Root's mounts on Linux 6.9 or later hand cached files to the kernel, which reads
them at the disk's own speed. Otherwise the daemon serves the same bytes, more
slowly. An ordinary user mounts through *fusermount3*(1).

# OPTIONS

Sizes, times and flags are written as for *emberfs*(1).

*--config* _FILE_
	Reads the paths, options and rules from an *emberfs.conf*(5). The command
	line wins over it.

*--cache* _DIR_
	Where copies are kept; created if absent. Repeat it for several disks. See
	*FILES* for the default.

*--size* _SIZE_
	The limit on all disk use. A percentage is a share of the free space and the
	cache's own use together. The default is 80%.

*--revalidate* *always*|_TIME_|*never*
	How long what is cached is trusted without asking the source. With *always*,
	the default, each open asks, and sees what other nodes have closed. The
	others are for data that stands still.

*--disk-timeout* _TIME_
	A cache disk that leaves a call unanswered for this long has failed, and
	readers go to the source. A sync gets ten times as long. The default is 20s.

*--scrub* _TIME_|*never*
	How often a background check of all cached data begins; the first after at
	most 10 minutes. It reads up to 32 MiB/s, or 2 MiB/s while jobs are active,
	and a file counts as at least 64 KiB. The default is 1d.

*--read-only*
	Refuses changes.

*--no-exec*
	Refuses to run programs from the mount.

*--allow-other*
	Lets other users in, each checked as themselves. It is on for root; write
	*--allow-other=no* for a private mount.

*--no-passthrough*, *--no-io-uring*
	Take the paths that older kernels take: the daemon serves every read, and
	threads do the cache's I/O.

*--metrics* [_HOST_:]_PORT_
	Serves Prometheus metrics. _HOST_ defaults to loopback.

*--metrics-datasets*
	Names the busiest datasets there, to whoever reaches the port.

*--foreground*
	Stays attached, and logs to standard error.

*--log-level* _LEVEL_
	*error*, *warning*, *notice*, *info* or *debug*. The default is *info*.

*--help*, *--version*
	Print the options, or the version.

# THE UNIT

emberfs@_NAME_.service mounts what /etc/emberfs/_NAME_.conf describes, after the
mounts that hold its source and caches. It makes the mount point, retries a
start that failed, and restarts a keeper that died.

*systemctl reload* applies the configuration and switches to the installed
binary, with files open. *systemctl stop* and *restart* end every open file.
After a change of *source*, *mountpoint* or *cache*, *systemctl daemon-reload*
renews the order at boot.

Add no option that makes a mount namespace, such as *PrivateTmp=*: nobody else
would see the mount.

# THE MOUNT HELPER

mount.emberfs serves *mount -t emberfs*, *fstab*(5) and *autofs*(5). Each option
above but *foreground* is written without its dashes, and a value that has a
comma stands in double quotes. They win over the file of *config=*_FILE_, which
also gives the source if that is *none*. A source that is already mounted there
stays as it is.

*ro*, *noexec*
	As *read-only* and *no-exec*. *rw* and *exec* take back an earlier one, but
	not what the file says.

*defaults*, *auto*, *noauto*, *nofail*, *\_netdev*, *user*, *users*, *x-*..., *comment=*
	Left to *mount*(8) and systemd; *x-systemd.automount* works. Give *\_netdev*
	if the source is on the network.

*suid*, *dev*, *nosuid*, *nodev*, *noatime*, *relatime* and the like
	Have no effect.

*remount*
	Is refused. Use *emberfs reload*.

Any other is refused, or left out with *mount -s*. *mount -f* only checks the
options. The helper exits with 0, with 1 for a wrong option or configuration, 2
for a system error, and 32 for a failed mount.

For such a mount, *umount*(8) runs umount.fuse.emberfs, which returns once the
cache is synced and unlocked.

# SIGNALS

Send these to the keeper, the process named emberfsd.

*SIGTERM*, *SIGINT*
	Unmount, even if the mount is busy, and sync the cache.

*SIGHUP*
	Switches the worker to the installed binary, as *emberfs upgrade* does.

# FILES

/var/cache/emberfs
	Holds root's default caches, one for each source. A user's are under
	$XDG_CACHE_HOME/emberfs or ~/.cache/emberfs.

/run/emberfs
	Holds the control sockets of root's mounts. A container needs it to run
	*emberfs*(1).

# EXIT STATUS

0 once mounted, or with *--foreground* once unmounted; 1 on a failure; 2 for
wrong usage.

# EXAMPLES

Serve a dataset that stands still, from two disks:

```
emberfsd /nfs/datasets /mnt/datasets --read-only --revalidate never \\
    --cache /nvme0/emberfs --cache /nvme1/emberfs
emberfs upgrade /mnt/datasets
emberfs unmount /mnt/datasets
```

Mount by hand:

```
mount -t emberfs -o ro,cache=/nvme/emberfs /nfs/datasets /mnt/datasets
umount /mnt/datasets
```

Mount at boot, by a line of /etc/fstab:

```
/nfs/datasets /mnt/datasets emberfs _netdev,nofail,cache=/nvme/emberfs 0 0
```

Or by the unit, for /etc/emberfs/datasets.conf:

```
systemctl enable --now emberfs@datasets
journalctl -u emberfs@datasets
```

# SEE ALSO

*emberfs*(1), *emberfs.conf*(5), *mount*(8), *systemctl*(1)
