emberfs.conf(5)

# NAME

emberfs.conf - the settings and rules of an emberfs mount

# SYNOPSIS

/etc/emberfs/_NAME_.conf++
/etc/emberfs/_NAME_.conf.d/\*.conf

# DESCRIPTION

One file describes one mount. The unit emberfs@_NAME_.service reads the file of
its name, and *--config* names any other. *emberfs config* checks a file without
a daemon; the first mistake is named with its file and line.

After _FILE_ come its drop-ins, _FILE_.d/\*.conf, in the byte order of their
names; hidden files are skipped. The last value of a key wins, and the command
line wins over all files. An empty _FILE_, which is what a failed copy leaves, is
refused; a drop-in may be empty.

# SYNTAX

- A line is a section's name in brackets, or _key_ = _value_. No line continues
  another, and no value may be empty.
- Files are UTF-8, with any line ends and with or without a BOM.
- Letter case does not matter in sections and keys, and \_ is the same as -.
  Blanks around a line, a key or a value are dropped.
- *#* or *;* starts a comment at the start of a line, or after a blank outside a
  rule's braces.
- A value may stand in single or double quotes, which keep blanks, *#* and *;*.
  There are no escapes or variables.

# THE MOUNT SECTION

*source*, *mountpoint*
	Absolute paths.

*cache*
	An absolute path or a pattern. Repeat the key for several disks. The *cache*
	lines of one file replace those of earlier files.

	A value with a \* is a shell pattern. Up to the part with the last \*, it is
	matched against the mount points at the time of mounting, and the rest is a
	folder on each. So /nvme\*/emberfs gives /nvme0/emberfs and /nvme1/emberfs
	where those two are mounted, and never fills the root disk through a bare
	/nvme2. Read-only and FUSE mounts, automount points and a second mount of
	the same disk are left out. If nothing matches, the mount fails.

*size*, *revalidate*, *disk-timeout*, *scrub*, *metrics*, *log-level*
	As the options of these names in *emberfsd*(8).

*read-only*, *no-exec*, *allow-other*, *no-passthrough*, *no-io-uring*, *metrics-datasets*, *foreground*
	Likewise. They take *yes*, *true*, *on* or *1*, or *no*, *false*, *off* or
	*0*.

# THE RULES SECTION

*rule*
	An expression, an action and its options, as for *policy add* in
	*emberfs*(1). Repeat the key for more. Rules add up over the files, in the
	order in which they are read, and are tried after those made by command.

# RELOADING

*emberfs reload* applies the files to the running mount, all or nothing. Open
files and locks stay. A change of *source*, *mountpoint*, *cache*, *read-only*,
*no-exec*, *allow-other*, *no-passthrough* or *foreground* takes a new mount: the
reload is refused, and names the key.

# EXAMPLES

A file for every node of a fleet, whatever disks each has:

```
# /etc/emberfs/datasets.conf
[mount]
source = /nfs/datasets
mountpoint = /mnt/datasets
cache = /nvme*/emberfs
size = 80%

[rules]
rule = fname={*.log *.tmp} bypass
rule = path={/imagenet/**} cache --revalidate never
```

A drop-in for some of them:

```
# /etc/emberfs/datasets.conf.d/50-models.conf
[rules]
rule = path={/models/**} pin
```

Check it, mount it, and change a setting while it runs:

```
emberfs config /etc/emberfs/datasets.conf
emberfs mount --config /etc/emberfs/datasets.conf
printf '[mount]\\nscrub = 7d\\n' > /etc/emberfs/datasets.conf.d/60-scrub.conf
emberfs reload --config /etc/emberfs/datasets.conf
emberfs unmount --config /etc/emberfs/datasets.conf
```

# SEE ALSO

*emberfs*(1), *emberfsd*(8)
