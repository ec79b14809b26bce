emberfs(1)

# NAME

emberfs - keep a shared folder's data on local disk

# SYNOPSIS

*emberfs* _COMMAND_ [_arguments_] [_options_]++
*emberfs* [_COMMAND_] *--help*++
*emberfs* *--version*

# DESCRIPTION

emberfs mounts a shared folder, the source, a second time through FUSE. It
copies what jobs read to local disks, and serves later reads from there. Writes
and locks go through to the source, and every user is checked as themselves.

A _PATH_ is any path under a mount or a bind mount of it. A command that takes
one acts as the calling user, and is repeated if the daemon's worker restarts
under it. It follows symlinks in _PATH_ itself that stay in the mount; only
*preload* follows those inside the tree. _MOUNTPOINT_ may be left out if the
current folder is in a mount, or the machine has only one.

A _SIZE_ is written like 500G, 1.5TiB or 500gb, all binary. A _TIME_ is written
like 30s, 1h30m or 7d. A flag also takes *=yes* or *=no*. Options and operands
may mix until *--*.

*--help*
	Prints a command's usage, its options and an example.

*--json*
	Prints JSON, for scripts. Every command that reports has it.

*--version*
	Prints the version.

# MOUNTING

*mount* [_SOURCE_ _MOUNTPOINT_] [_options_]
	Starts *emberfsd*(8), which describes the options, and returns once the
	mount serves.

*unmount* [_MOUNTPOINT_]
	Returns once the cache is synced and unlocked and the daemon is gone. Names
	the processes that keep the mount busy, and clears a dead mount. While a
	bind mount remains, so does the daemon.

	*--force*
		Unmounts even if it is busy. Open files then fail.

	*--config* _FILE_
		Instead of _MOUNTPOINT_: the mount that was made with this file.

*config* _FILE_
	Checks an *emberfs.conf*(5) and its drop-ins without a daemon, and prints
	the settings and rules that they give.

	*--get* _KEY_
		Prints only this key's values, one on each line.

*reload* [_MOUNTPOINT_]
	Reads the mount's configuration again and switches to the installed
	binary, with files open. If the configuration is wrong, it names the file,
	the line and the cause, and the running settings stay. Only for root and
	the mount's owner.

	*--config* _FILE_
		Instead of _MOUNTPOINT_: the mount that was made with this file.

*upgrade* [_MOUNTPOINT_]
	Replaces the worker with the *emberfsd* now installed at the path that
	mounted. Files stay open, and the settings stay. If it cannot start, the old
	binary goes on and the exit status is 1. Only for root and the mount's
	owner.

*doctor* [_MOUNTPOINT_]
	Examines the kernel, the daemon's privileges and descriptor limit,
	read-ahead, each cache disk's filesystem and the source's latency. It
	changes nothing and needs no privileges.

	Without _MOUNTPOINT_ it examines every mount. If there is none, it examines
	what a mount by the caller would find.

	A finding is *ok*, a *note* (not judged, or perhaps as meant), a *warning*
	(it works, but slowly or only so far) or a *problem* (it does not work).
	All but the first come with a remedy. A problem gives exit status 1, or 4 if
	a daemon does not answer.

	*--cache* _DIR_, *--source* _DIR_
		Examines the machine and these folders instead, before mounting.

	*--timeout* _TIME_
		How long a disk or the source may take to answer; 10s by default. A
		daemon is given at least that default.

# WATCHING

*stats* [_MOUNTPOINT_]
	Prints the counters since the mount. Never waits for the source or a disk.

	*--by* *dataset*|*uid*|*job*
		Breaks the reads down, the most bytes first.

*top* [_MOUNTPOINT_]
	Shows rates, the hit ratio, the fill level and the busiest datasets and
	jobs, until *q* or Ctrl-C. It draws in ASCII unless the locale is UTF-8. In
	a pipe it prints a heading, then one line for each interval.

	Ratios and rates are those of the last interval. A file that is read by
	passthrough counts whole when it is opened, so large files show as bursts.

	*--interval* _TIME_
		The time between updates; 1s by default.

	*--count* _N_
		Ends after this many updates.

*status* _PATH_...
	Shows how much of each tree is cached, and how much of that is pinned.

	*--require* _PERCENT_
		Exits with 3 unless this much of each tree is cached.

	*--list*
		Names the files that are cached whole.

	*--null*
		The same, with a NUL after each exact name.

# FILLING AND EMPTYING

*preload* _PATH_...
	Copies data and metadata into the cache, or nothing if it does not fit.
	Running it again resumes it.

	*--from-file* _LIST_
		Preloads only the paths in this file, or on standard input for *-*.
		_PATH_ is then the folder of relative names, and may be left out.

	*--shard* _I_/_N_
		Only part _I_ of _N_, counted from 0. Every node makes the same parts.

	*--pin*, *--lease* _TIME_, *--job* _ID_
		Also pins what is preloaded, as *pin* does.

	*--rate* _SIZE_
		Fetches at most this much a second.

	*--partial*
		If not all fits, copies the whole files that do, and still exits with 3.

	*--detach*
		Prints an id for *preloads*, and returns at once.

*preloads* [_MOUNTPOINT_]
	Lists the caller's preloads, or everyone's for root and the mount's owner.

	*--wait* _ID_
		Waits for a detached preload, and exits as it would have.

	*--cancel* _ID_
		Stops one. Its data and pins stay.

*pin* _PATH_...
	Protects what is or will be cached of each tree from eviction. Fetches no
	data. Exits with 3 if the tree does not fit beside the other pins.

	*--lease* _TIME_
		Ends the pin after this long.

	*--job* _ID_
		The job whose pins these are.

*unpin* [_PATH_...]
	Removes the pins at or beneath each path. Their data stays, and is the
	first to give way.

	*--job* _ID_
		Only this job's pins.

*pins* [_MOUNTPOINT_]
	Lists the pins.

*evict* _PATH_...
	Drops what is cached of each tree.

*refresh* _PATH_...
	Checks each tree against the source now, however long the mount trusts its
	cache.

*verify* [_PATH_...]
	Checks cached data against its checksums: by default the whole mount, and
	for a user the files that they may read. Drops and names what is damaged,
	and then exits with 1.

# RULES

Rules say what is cached, for whom and for how long. The first that matches
decides, and with no match a file is cached. Only root and the mount's owner
change them.

An _EXPRESSION_ has the syntax of Lustre PCC: conditions such as size>{1M} or
fname={\*.h5 \*.tar}, joined by *&* (and) and *,* (or). The keys are *uid*,
*gid*, *projid*, *size*, *mtime*, *fname* and *path*.

*policy add* _EXPRESSION_ *cache*|*bypass*|*pin* [_MOUNTPOINT_]
	Adds a rule. A syntax error names its column, and gives exit status 2.

	*--first*
		Puts it before the others.

	*--priority* _N_
		Lower ones are evicted first; 0 by default.

	*--quota* _SIZE_, *--quota-per-user* _SIZE_
		The most that its files may take, in all and for each user.

	*--admit-after* _N_
		Reads through until a file has been opened this often.

	*--expire* _TIME_
		Drops a file that has gone unread this long.

	*--revalidate* *always*|_TIME_|*never*
		Replaces the mount's setting for these paths.

	*--on-write*
		Keeps what is written through the mount.

*policy list* [_MOUNTPOINT_]
	Shows the rules in order, with their ids.

*policy remove* _ID_ [_MOUNTPOINT_]
	Removes one.

*policy explain* _PATH_
	Says which rule decides when the caller opens this file, and why those
	before it do not.

*policy export* [_MOUNTPOINT_]
	Prints the rules, one on each line.

*policy import* _FILE_ [_MOUNTPOINT_]
	Replaces the rules by those of such a file, all or none. *-* is standard
	input.

	*--append*
		Keeps the present rules, and puts the file's after them.

# EXIT STATUS

*0*
	Done.

*1*
	Failed, perhaps only for some files, which are named.

*2*
	Wrong usage.

*3*
	Not fully cached: it does not fit, or *--require* is unmet.

*4*
	No such mount, no daemon, or a daemon that stays silent.

# EXAMPLES

Check a node, and mount:

```
emberfs doctor --source /nfs/datasets --cache /nvme/emberfs
emberfs mount /nfs/datasets /mnt/datasets --cache /nvme/emberfs --size 80%
```

Keep a dataset warm for the length of a job:

```
emberfs preload /mnt/datasets/imagenet --pin --lease 48h --job 4711
emberfs status /mnt/datasets/imagenet --require 100
emberfs pins
emberfs unpin --job 4711
```

Warm one of four shards in the background:

```
id=$(emberfs preload /mnt/datasets/llm --shard 0/4 --rate 200M --detach)
emberfs preloads --wait "$id"
```

Keep logs out, cap a tree, and copy the rules to a file and back:

```
emberfs policy add 'fname={*.log *.tmp}' bypass
emberfs policy add 'path={/llm/**}&size>{1M}' cache --quota 500G
emberfs policy explain /mnt/datasets/llm/shard-0.tar
emberfs policy export > site.rules
emberfs policy import site.rules
```

See who reads, check a tree, drop it, and unmount:

```
emberfs stats --by dataset
emberfs top --count 1 --interval 0.5s --json
emberfs verify /mnt/datasets/imagenet
emberfs evict /mnt/datasets/imagenet
emberfs unmount /mnt/datasets
```

# SEE ALSO

*emberfs.conf*(5), *emberfsd*(8)

The manual in the project's _docs_ folder has the rule language (_policy.md_),
the keys of the JSON output (_reports.md_), each fault's remedy
(_operations.md_) and all limits (_limits.md_).
