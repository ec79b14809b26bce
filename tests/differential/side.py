"""One of the two trees, with what is open in it. Each public method is one operation."""

import ctypes
import errno
import fcntl
import mmap
import os
import random
import stat
from typing import NamedTuple

# Times that an operation sets lie before this one, and those that a clock gives lie after it.
CHOSEN_TIMES_END_NS = 10**18
MAX_READ_BYTES = 1 << 20
AT_FDCWD = -100
MS_SYNC = 4

_NOISE = random.Random(0).randbytes(2 * MAX_READ_BYTES)
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_long


def noise(start, length):
    return _NOISE[start : start + length]


def _checked(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), "")
    return result


class Status(NamedTuple):
    mode: str
    uid: int
    gid: int
    links: int
    size: int | None
    mtime_ns: int | str
    device: int


def summarize(status):
    """Leaves out what differs between any two folders: inode numbers, blocks and the clock."""
    return Status(
        stat.filemode(status.st_mode),
        status.st_uid,
        status.st_gid,
        status.st_nlink,
        None if stat.S_ISDIR(status.st_mode) else status.st_size,
        status.st_mtime_ns if status.st_mtime_ns < CHOSEN_TIMES_END_NS else "recent",
        status.st_rdev,
    )


class Side:
    """A target is a path from the root, or the slot of an open file."""

    def __init__(self, root, passthrough=False):
        self.root = f"{root}/"
        self.files = {}
        self.mappings = {}
        self._passthrough = passthrough
        self._held = {}
        # The kernel copies between this and a mapping, so that a fault is EFAULT and not SIGBUS.
        self._scratch = os.memfd_create("scratch")

    def attempt(self, name, arguments):
        """The operation's result, or the name of its errno."""
        try:
            return getattr(self, name)(*arguments)
        except OSError as error:
            return errno.errorcode[error.errno]

    def _at(self, target):
        return self.files[target] if isinstance(target, int) else self.root + target

    def open(self, slot, path, flags, mode):
        fd = os.open(self._at(path), flags, mode)
        self.files[slot] = fd
        return self.stat(slot)

    def close(self, slot):
        os.close(self.files.pop(slot))

    def load(self, path):
        fd = os.open(self._at(path), os.O_RDONLY)
        try:
            return os.pread(fd, MAX_READ_BYTES, 0)
        finally:
            os.close(fd)

    def save(self, path, flags, mode, start, length):
        fd = os.open(self._at(path), os.O_WRONLY | os.O_CREAT | flags, mode)
        try:
            return os.write(fd, noise(start, length))
        finally:
            os.close(fd)

    def read(self, slot, length):
        return os.read(self.files[slot], length)

    def pread(self, slot, length, offset):
        return os.pread(self.files[slot], length, offset)

    def write(self, slot, start, length):
        return os.write(self.files[slot], noise(start, length))

    def pwrite(self, slot, start, length, offset):
        return os.pwrite(self.files[slot], noise(start, length), offset)

    def seek(self, slot, offset, whence):
        return os.lseek(self.files[slot], offset, whence)

    def truncate(self, target, size):
        os.truncate(self._at(target), size)

    def fallocate(self, slot, mode, offset, length):
        _checked(_libc.fallocate(self.files[slot], mode, *map(ctypes.c_long, (offset, length))))

    def copy_file_range(self, from_slot, slot, length, from_offset, offset):
        return os.copy_file_range(
            self.files[from_slot], self.files[slot], length, from_offset, offset
        )

    def fsync(self, slot, data_only):
        (os.fdatasync if data_only else os.fsync)(self.files[slot])

    def fsyncdir(self, path):
        fd = os.open(self._at(path), os.O_RDONLY | os.O_DIRECTORY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)

    def map(self, place, slot, length, writable):
        protection = mmap.PROT_READ | (mmap.PROT_WRITE if writable else 0)
        size, offset = ctypes.c_size_t(length), ctypes.c_long(0)
        address = _libc.mmap(None, size, protection, mmap.MAP_SHARED, self.files[slot], offset)
        self.mappings[place] = (ctypes.c_char * length).from_address(_checked(address))
        # A passthrough mapping does not hold the FUSE file open. After the last close the daemon
        # cannot know of it, and it keeps the version that it had.
        flags = fcntl.fcntl(self.files[slot], fcntl.F_GETFL)
        if self._passthrough and flags & os.O_ACCMODE == os.O_RDONLY:
            self._held[place] = os.dup(self.files[slot])

    def unmap(self, place):
        if place in self._held:
            os.close(self._held.pop(place))
        memory = self.mappings.pop(place)
        _checked(_libc.munmap(memory, ctypes.c_size_t(len(memory))))

    def peek(self, place, offset, length):
        view = memoryview(self.mappings[place])[offset : offset + length]
        return os.pread(self._scratch, os.pwrite(self._scratch, view, 0), 0)

    def poke(self, place, offset, start, length):
        """Ends with msync(), before which nobody is promised the bytes."""
        memory = self.mappings[place]
        os.pwrite(self._scratch, noise(start, length), 0)
        count = os.preadv(self._scratch, [memoryview(memory)[offset : offset + length]], 0)
        _checked(_libc.msync(memory, ctypes.c_size_t(len(memory)), MS_SYNC))
        return count

    def stat(self, target):
        return summarize(os.stat(self._at(target)))

    def lstat(self, path):
        return summarize(os.lstat(self._at(path)))

    def walk(self, path):
        os.close(os.open(self._at(path), os.O_PATH | os.O_NOFOLLOW))

    def access(self, path, mode):
        _checked(_libc.access(os.fsencode(self._at(path)), mode))

    def list(self, path):
        with os.scandir(self._at(path)) as entries:
            return sorted((each.name, each.is_dir(follow_symlinks=False)) for each in entries)

    def readlink(self, path):
        return os.readlink(self._at(path))

    def mkdir(self, path, mode):
        os.mkdir(self._at(path), mode)

    def mknod(self, path, mode):
        os.mknod(self._at(path), mode)

    def symlink(self, text, path):
        os.symlink(text, self._at(path))

    def link(self, old, new):
        # fs.protected_hardlinks goes by the mode and owner that the kernel last saw.
        os.path.lexists(self._at(old))
        os.link(self._at(old), self._at(new), follow_symlinks=False)

    def rename(self, old, new, flags):
        old, new = (os.fsencode(self._at(path)) for path in (old, new))
        _checked(_libc.renameat2(AT_FDCWD, old, AT_FDCWD, new, flags))

    def unlink(self, path):
        os.unlink(self._at(path))

    def rmdir(self, path):
        os.rmdir(self._at(path))

    def chmod(self, target, mode):
        os.chmod(self._at(target), mode)

    def chown(self, target, uid, gid):
        (os.chown if isinstance(target, int) else os.lchown)(self._at(target), uid, gid)

    def utimens(self, target, times_ns):
        os.utime(self._at(target), **({"ns": times_ns} if times_ns else {}))

    def _show_owner(self, target, name):
        """The kernel lets an ACL be changed by the owner that it last saw on that descriptor."""
        if isinstance(target, int) and name.startswith("system."):
            os.fstat(self.files[target])

    def setxattr(self, target, name, value, flags):
        self._show_owner(target, name)
        os.setxattr(self._at(target), name, value, flags)

    def getxattr(self, target, name):
        return os.getxattr(self._at(target), name)

    def listxattr(self, target):
        return sorted(os.listxattr(self._at(target)))

    def removexattr(self, target, name):
        self._show_owner(target, name)
        os.removexattr(self._at(target), name)
