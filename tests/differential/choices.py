"""Chooses operations. It looks only at the plain folder, so a seed always gives the same ones."""

import itertools
import os
import random
import stat
import struct
from typing import NamedTuple

from harness import KIB, ROOT, User

from .side import CHOSEN_TIMES_END_NS
from .tree import NAMES
from .users import GIDS, UIDS, USERS

SLOTS, PLACES, MAX_DEPTH = 10, 4, 4
FILE_MODES = (0o666, 0o666, 0o777, 0o664, 0o644, 0o660, 0o600, 0o444, 0o006, 0o4777, 0o2777)
FOLDER_MODES = (0o777, 0o777, 0o777, 0o2777, 0o1777, 0o775, 0o770, 0o755, 0o711, 0o766, 0o700)
ACLS = ("system.posix_acl_access", "system.posix_acl_default")
XATTRS = ("user.one", "user.two", "trusted.one")
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 1, 2, 16
NOREPLACE, EXCHANGE = 1, 2


class Operation(NamedTuple):
    user: User
    umask: int
    name: str
    arguments: tuple

    def __str__(self):
        return f"uid {self.user.uid}, umask {self.umask:03o}: {self.name}{self.arguments}"


class Mapping(NamedTuple):
    fd: int  # of the plain file, for its size
    length: int
    writable: bool


class Chooser:
    def __init__(self, seed, plain):
        self._chance = random.Random(seed)
        self._plain = plain
        self._openers = {}
        self._mappings = {}
        self._user = ROOT
        table = self._table()
        self._rows = [(name, arguments) for name, (_, arguments) in table.items()]
        self._weights = list(itertools.accumulate(weight for weight, _ in table.values()))

    def _table(self):
        """{method of Side: (weight, what gives its arguments)}. LookupError means "not now"."""
        one, size, slot, target = self._one, self._size, self._slot, self._target
        path, file, folder, new = self._path, self._file, self._folder, self._new
        return {
            "open": (12, lambda: (self._free(self._plain.files, SLOTS), *self._opening())),
            "close": (5, lambda: (slot(),)),
            "load": (10, lambda: (file(),)),
            "save": (5, self._saving),
            "read": (3, lambda: (slot(), size())),
            "pread": (8, lambda: (slot(), size(), size())),
            "write": (3, lambda: (slot(), *self._data())),
            "pwrite": (4, lambda: (slot(), *self._data(), size())),
            "seek": (1, lambda: (slot(), *one((size(), os.SEEK_SET), (0, os.SEEK_END)))),
            "truncate": (3, lambda: (one(slot, file)(), size())),
            "fallocate": (2, self._allocation),
            "copy_file_range": (3, lambda: (slot(), slot(), size(), size(), size())),
            "fsync": (0.5, lambda: (slot(), one(False, True))),
            "fsyncdir": (0.2, lambda: (folder(),)),
            "map": (2, self._mapping),
            "unmap": (1, lambda: (self._place(),)),
            "peek": (4, lambda: self._span(self._place())),
            "poke": (2, self._poking),
            "stat": (6, lambda: (target(),)),
            "lstat": (4, lambda: (path(),)),
            "access": (3, lambda: (path(), self._chance.randrange(8))),
            "list": (3, lambda: (folder(),)),
            "readlink": (1, lambda: (self._path(stat.S_ISLNK),)),
            "mkdir": (1.5, lambda: (new(), one(*FOLDER_MODES))),
            # No FIFO, whose open would wait and is the kernel's affair alone.
            "mknod": (0.5, lambda: (new(), one(stat.S_IFREG, stat.S_IFSOCK) | one(*FILE_MODES))),
            "symlink": (0.7, lambda: (one(*NAMES, "a/c", "b/d"), new())),
            "link": (2, lambda: (one(file, path)(), new())),
            "rename": (5, lambda: (path(), one(path, new)(), one(0, 0, NOREPLACE, EXCHANGE))),
            "unlink": (4, lambda: (path(),)),
            "rmdir": (2, lambda: (one(folder, path)(),)),
            "chmod": (4, lambda: one((target(), one(*FILE_MODES)), (folder(), one(*FOLDER_MODES)))),
            "chown": (2, lambda: (target(), *self._owners())),
            "utimens": (2, lambda: (target(), one(None, (self._time(), self._time())))),
            "setxattr": (4, lambda: (target(), *self._xattr())),
            "getxattr": (3, lambda: (target(), one(*XATTRS, *ACLS))),
            "listxattr": (1, lambda: (target(),)),
            "removexattr": (2, lambda: (target(), one(*XATTRS, *ACLS))),
        }

    def choose(self):
        while True:
            name, arguments = self._chance.choices(self._rows, cum_weights=self._weights)[0]
            self._user = self._one(*USERS)
            try:
                chosen = arguments()
            except LookupError:
                continue
            if self._clears_set_id_as_opener(name, chosen):
                continue
            return Operation(self._user, self._one(0, 0, 0o002, 0o022, 0o077), name, chosen)

    def _clears_set_id_as_opener(self, name, arguments):
        """The source takes every write for the opener's, a mapping's too, and clears by that."""
        if name == "poke":
            fd = self._mappings[arguments[0]].fd
        elif name in ("write", "pwrite", "fallocate", "copy_file_range"):
            slot = arguments[name == "copy_file_range"]
            if self._openers[slot] == self._user:
                return False
            fd = self._plain.files[slot]
        else:
            return False
        return bool(os.fstat(fd).st_mode & (stat.S_ISUID | stat.S_ISGID))

    def note_success(self, operation):
        if operation.name == "open":
            self._openers[operation.arguments[0]] = operation.user
        elif operation.name == "map":
            place, slot, *rest = operation.arguments
            self._mappings[place] = Mapping(os.dup(self._plain.files[slot]), *rest)
        elif operation.name == "unmap":
            os.close(self._mappings.pop(operation.arguments[0]).fd)

    def _one(self, *options):
        return self._chance.choice(options)

    def _free(self, taken, count):
        return self._one(*(number for number in range(count) if number not in taken))

    def _size(self):
        if self._chance.random() < 0.2:
            return 4 * KIB * self._chance.randrange(20)
        return self._chance.randrange(self._one(100, 10 * KIB, 10 * KIB, 200 * KIB))

    def _data(self):
        return self._chance.randrange(64 * KIB), self._size()

    def _time(self):
        return self._chance.randrange(CHOSEN_TIMES_END_NS)

    def _kind(self, path):
        try:
            return os.lstat(self._plain.root + path).st_mode
        except OSError:
            return 0

    def _any_path(self):
        path = self._one(*NAMES)
        for _ in range(MAX_DEPTH - 1):
            kind = self._kind(path)
            if self._chance.random() > (0.7 if stat.S_ISDIR(kind) else 0.1 if kind else 0.02):
                break
            path += "/" + self._one(*NAMES)
        return path

    def _path(self, suits=bool):
        """Mostly one whose st_mode suits, which is 0 where there is nothing."""
        for _ in range(self._one(1, 8, 8, 8, 8)):
            if suits(self._kind(path := self._any_path())):
                break
        return path

    def _file(self):
        return self._path(stat.S_ISREG)

    def _folder(self):
        return self._path(stat.S_ISDIR)

    def _new(self):
        return self._path(lambda kind: not kind)

    def _slot(self):
        """A descriptor is used by whoever opened it."""
        slot = self._one(*self._plain.files)
        self._user = self._openers[slot]
        return slot

    def _target(self):
        return self._one(self._path, self._path, self._slot)()

    def _opening(self):
        one = self._one
        flags = one(os.O_RDONLY, os.O_RDONLY, os.O_RDWR, os.O_RDWR, os.O_WRONLY)
        if flags != os.O_RDONLY:
            flags |= one(0, 0, 0, os.O_APPEND, os.O_TRUNC)
        flags |= one(0, 0, 0, 0, os.O_NOFOLLOW, os.O_CREAT, os.O_CREAT | os.O_EXCL)
        path = one(self._file, self._new)() if flags & os.O_CREAT else self._file()
        if os.path.isdir(self._plain.root + path) and flags & os.O_ACCMODE == os.O_RDONLY:
            raise LookupError("slots are for regular files")
        return path, flags, one(*FILE_MODES)

    def _saving(self):
        flags = self._one(0, os.O_TRUNC, os.O_APPEND, os.O_EXCL)
        return self._one(self._file, self._new)(), flags, self._one(*FILE_MODES), *self._data()

    def _owners(self):
        """Never -1 twice: that clears setuid in a plain folder, and FUSE does not pass it on."""
        uid, gid = self._one(*UIDS), self._one(*GIDS)
        return self._one((uid, gid), (uid, -1), (-1, gid), (-1, gid))

    def _allocation(self):
        mode = self._one(0, KEEP_SIZE, PUNCH_HOLE | KEEP_SIZE, ZERO_RANGE, ZERO_RANGE | KEEP_SIZE)
        return self._slot(), mode, self._size(), self._size()

    def _mapping(self):
        place = self._free(self._mappings, PLACES)
        return place, self._slot(), self._one(8 * KIB, 256 * KIB), self._one(False, True)

    def _place(self):
        return self._one(*self._mappings)

    def _span(self, place):
        """Within the file: what a mapping holds past its end is undefined."""
        mapping = self._mappings[place]
        end = min(mapping.length, os.fstat(mapping.fd).st_size)
        offset = self._chance.choice(range(end))
        return place, offset, min(1 + self._size(), end - offset)

    def _poking(self):
        place = self._one(*(place for place, each in self._mappings.items() if each.writable))
        _, offset, length = self._span(place)
        return place, offset, self._chance.randrange(KIB), length

    def _xattr(self):
        name = self._one(*XATTRS, *ACLS)
        if name in ACLS:
            return name, self._acl(), 0
        value = self._chance.randbytes(self._one(0, 5, 200))
        return name, value, self._one(0, 0, os.XATTR_CREATE, os.XATTR_REPLACE)

    def _acl(self):
        """The owner, a user, the group, another group, the mask and others, as in acl(5)."""
        entries = zip((1, 2, 4, 8, 16, 32), (-1, self._one(*UIDS), -1, self._one(*GIDS), -1, -1))
        return struct.pack("<I", 2) + b"".join(
            struct.pack("<HHi", tag, self._one(7, 7, 7, 6, 5, 0), who) for tag, who in entries
        )
