"""Every kind of change, as a function of a folder that furnish() has filled."""

import ctypes
import errno
import mmap
import os
import stat
import struct
import zlib

from .contents import KIB, contents

SIZE = 20 * KIB + 7
RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 0x01, 0x02, 0x10
_AT_FDCWD = -100
_libc = ctypes.CDLL(None, use_errno=True)
# The owner may write, user 41002 and the group may read, and others may not.
_ACL_ENTRIES = ((1, 6, -1), (2, 4, 41002), (4, 4, -1), (16, 4, -1), (32, 0, -1))
_ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in _ACL_ENTRIES)


def _check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def rename(old, new, flags):
    _check(_libc.renameat2(_AT_FDCWD, bytes(old), _AT_FDCWD, bytes(new), flags))


def write_at(path, offset, data, flags=os.O_WRONLY):
    with open(os.open(path, flags, 0o644), "wb", buffering=0) as file:
        return os.pwrite(file.fileno(), data, offset)


def append(path, data):
    with open(path, "ab", buffering=0) as file:
        return file.write(data)


def allocate(path, mode, offset, length):
    with open(path, "r+b") as file:
        _check(_libc.fallocate(file.fileno(), mode, ctypes.c_long(offset), ctypes.c_long(length)))


def write_mapped(path, offset, data):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[offset : offset + len(data)] = data
        mapping.flush()


def write_direct(path):
    with mmap.mmap(-1, 4 * KIB) as aligned:
        aligned.write(b"d" * 4 * KIB)
        return write_at(path, 4 * KIB, aligned, os.O_RDWR | os.O_DIRECT)


def copy_range(origin, target, offset):
    with open(origin, "rb") as reader, open(target, "r+b") as writer:
        return os.copy_file_range(reader.fileno(), writer.fileno(), 9000, 100, offset)


def truncate_open(path, size):
    with open(path, "r+b") as file:
        file.truncate(size)


def sync(path, call):
    fd = os.open(path, os.O_RDONLY)
    try:
        call(fd)
    finally:
        os.close(fd)


def furnish(folder):
    """`file` is also called `linked`. `other`, `empty/` and `full/inner` stand beside it."""
    (folder / "full").mkdir(parents=True)
    (folder / "empty").mkdir()
    for name in ("file", "other", "full/inner"):
        (folder / name).write_bytes(contents(name, SIZE))
    os.link(folder / "file", folder / "linked")
    os.setxattr(folder / "file", "user.old", b"old")


DATA_CHANGES = {
    "overwrite": lambda at: write_at(at / "file", 4000, b"new" * 100),
    "overwrite-read-write": lambda at: write_at(at / "file", 4000, b"new" * 100, os.O_RDWR),
    "write-past-the-end": lambda at: write_at(at / "file", 2 * SIZE, b"new"),
    "write-direct": lambda at: write_direct(at / "file"),
    "write-mapped": lambda at: write_mapped(at / "file", 4000, b"new" * 100),
    "append": lambda at: append(at / "file", b"new" * 2000),
    "rewrite-shorter": lambda at: (at / "file").write_bytes(b"new" * 2000),
    "truncate-down": lambda at: os.truncate(at / "file", 5000),
    "truncate-up": lambda at: os.truncate(at / "file", 2 * SIZE),
    "truncate-down-and-up": lambda at: [truncate_open(at / "file", n) for n in (10, SIZE)],
    "allocate": lambda at: allocate(at / "file", 0, SIZE - 10, 9000),
    "allocate-keeping-size": lambda at: allocate(at / "file", KEEP_SIZE, SIZE - 10, 9000),
    "punch-hole": lambda at: allocate(at / "file", KEEP_SIZE | PUNCH_HOLE, 100, 9000),
    "zero-range": lambda at: allocate(at / "file", ZERO_RANGE, SIZE - 100, 9000),
    "copy-range": lambda at: copy_range(at / "other", at / "file", 50),
    "copy-range-past-the-end": lambda at: copy_range(at / "other", at / "file", SIZE + 50),
}

ALL_CHANGES = {
    **DATA_CHANGES,
    "create": lambda at: (at / "new").write_bytes(b"new"),
    "create-for-reading": lambda at: os.close(os.open(at / "new", os.O_CREAT, 0o400)),
    "mknod": lambda at: os.mknod(at / "new", stat.S_IFREG | 0o640),
    "mkfifo": lambda at: os.mkfifo(at / "new"),
    "mkdir": lambda at: (at / "new").mkdir(0o750),
    "symlink": lambda at: (at / "new").symlink_to("../no where"),
    "link": lambda at: os.link(at / "file", at / "empty/new"),
    "unlink": lambda at: (at / "other").unlink(),
    "unlink-one-of-two": lambda at: (at / "file").unlink(),
    "rmdir": lambda at: (at / "empty").rmdir(),
    "rename": lambda at: os.rename(at / "other", at / "empty/new"),
    "rename-over": lambda at: os.rename(at / "other", at / "file"),
    "rename-to-its-link": lambda at: os.rename(at / "linked", at / "file"),
    "rename-folder": lambda at: os.rename(at / "full", at / "empty/new"),
    "rename-folder-over": lambda at: os.rename(at / "full", at / "empty"),
    "rename-noreplace": lambda at: rename(at / "file", at / "new", RENAME_NOREPLACE),
    "exchange": lambda at: rename(at / "file", at / "other", RENAME_EXCHANGE),
    "exchange-with-folder": lambda at: rename(at / "file", at / "full", RENAME_EXCHANGE),
    "chmod": lambda at: (at / "file").chmod(0o600),
    "chmod-folder": lambda at: (at / "full").chmod(0o700),
    "chown": lambda at: os.chown(at / "file", 41001, 41002),
    "setxattr": lambda at: os.setxattr(at / "file", "user.new", b"\0new", os.XATTR_CREATE),
    "replace-xattr": lambda at: os.setxattr(at / "file", "user.old", b"", os.XATTR_REPLACE),
    "removexattr": lambda at: os.removexattr(at / "file", "user.old"),
    "acl": lambda at: os.setxattr(at / "file", "system.posix_acl_access", _ACL),
    "default-acl": lambda at: os.setxattr(at / "full", "system.posix_acl_default", _ACL),
}

SYNCS = {
    "fsync": lambda at: sync(at / "file", os.fsync),
    "fdatasync": lambda at: sync(at / "file", os.fdatasync),
    "fsyncdir": lambda at: sync(at / "full", os.fsync),
}

MISTAKES = {
    "create-taken": lambda at: write_at(at / "file", 0, b"x", os.O_WRONLY | os.O_CREAT | os.O_EXCL),
    "create-long-name": lambda at: (at / ("n" * 256)).touch(),
    "rmdir-full": lambda at: (at / "full").rmdir(),
    "rename-over-full": lambda at: os.rename(at / "empty", at / "full"),
    "rename-noreplace-taken": lambda at: rename(at / "file", at / "other", RENAME_NOREPLACE),
    "setxattr-taken": lambda at: os.setxattr(at / "file", "user.old", b"x", os.XATTR_CREATE),
    "removexattr-missing": lambda at: os.removexattr(at / "file", "user.missing"),
}


def outcome(function, *arguments):
    """What it returns, or the name of its errno."""
    try:
        return function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


def snapshot(folder):
    """All that two equal trees have in common, by each entry's path from the folder."""
    found = {}
    for path in folder.rglob("*"):
        status = path.lstat()
        facts = [oct(status.st_mode), status.st_uid, status.st_gid, status.st_nlink]
        if stat.S_ISLNK(status.st_mode):
            facts.append(os.readlink(path))
        else:
            facts.append({name: os.getxattr(path, name) for name in os.listxattr(path)})
        if stat.S_ISREG(status.st_mode):
            facts += [status.st_size, zlib.crc32(path.read_bytes())]
        found[str(path.relative_to(folder))] = facts
    return found


def assert_same_tree(folder, model):
    found, wanted = snapshot(folder), snapshot(model)
    differences = [
        f"{name}: {found.get(name)} in place of {wanted.get(name)}"
        for name in sorted({*found, *wanted})
        if found.get(name) != wanted.get(name)
    ]
    assert not differences, "\n".join([f"in {folder}", *differences])
