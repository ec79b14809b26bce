"""Each job is a generator that does one round between yields, and checks all that it sees."""

import itertools
import mmap
import os
import random
import struct
from pathlib import Path
from typing import NamedTuple

from harness import KIB, MIB, READERS, Mount, assert_contents, assert_same, contents
from harness.changes import RENAME_EXCHANGE, RENAME_NOREPLACE
from harness.changes import rename as rename_with
from harness.locking import KINDS, UNLOCKED, lock

# A total, and the shares of it that even and odd rounds added.
COUNTER = struct.Struct("<QQQ")
ROUNDS_OF_A_FILE = 50


class Place(NamedTuple):
    mounted: Mount
    backing: Path
    sizes: dict
    chance: random.Random

    def pick(self):
        return self.chance.choice(list(self.sizes.items()))

    def assert_holds(self, name, expected):
        assert_same((self.backing / name).read_bytes(), expected, f"{name} on the source")
        assert_same((self.mounted / name).read_bytes(), expected, f"{name} on the mount")


def _reread(file, size):
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return os.pread(file.fileno(), size + 1, 0)


def read(place):
    """Reads whole files in each way, and lists their folders."""
    while True:
        name, size = place.pick()
        reader = place.chance.choice(list(READERS.values()))
        assert_contents(reader(place.mounted / name), name, size)
        folder = os.path.dirname(name)
        listed = sorted(f"{folder}/{entry}" for entry in os.listdir(place.mounted / folder))
        assert listed == sorted(each for each in place.sizes if os.path.dirname(each) == folder)
        yield


def hold(place):
    """Keeps a file of the dataset open, and another mapped that has lost its name."""
    for version in itertools.count(1):
        name, size = place.pick()
        path = place.mounted / "work/unlinked"
        with open(place.mounted / name, "rb") as held, open(path, "x+b", buffering=0) as unlinked:
            unlinked.truncate(64 * KIB)
            path.unlink()
            with mmap.mmap(unlinked.fileno(), 0) as mapping:
                for turn in range(ROUNDS_OF_A_FILE):
                    data = contents("unlinked", len(mapping), version + turn)
                    mapping[:] = data
                    mapping.flush()
                    assert_same(_reread(unlinked, len(data)), data, "the unlinked file")
                    assert_contents(_reread(held, size), name, size)
                    yield


def rewrite(place):
    """Writes a checkpoint, in place or as a draft that is renamed over it."""
    name = "work/checkpoint"
    for version in itertools.count(1):
        data = contents(name, place.chance.randrange(3 * MIB // 2), version)
        path = place.mounted / place.chance.choice([name, f"{name}.draft"])
        path.write_bytes(data)
        path.rename(place.mounted / name)
        place.assert_holds(name, data)
        yield


def patch(place):
    """Changes a file under a reader, which has it by passthrough if it was cached in time."""
    name = "work/patched"
    model = bytearray(contents(name, 200 * KIB))
    (place.mounted / name).write_bytes(model)
    for version in itertools.count(2):
        place.assert_holds(name, model)
        with open(place.mounted / name, "rb") as reader:
            for _ in range(3):
                offset, size = place.chance.randrange(190 * KIB), place.chance.randrange(10 * KIB)
                model[offset : offset + size] = contents(name, size, version, offset)
                with open(place.mounted / name, "r+b") as writer:
                    assert os.pwrite(writer.fileno(), model[offset : offset + size], offset) == size
                assert_same(_reread(reader, len(model)), model, "the file under its reader")
                yield


def append(place):
    name = "work/log"
    for version in itertools.count(1):
        size = 0
        with open(place.mounted / name, "ab", buffering=0) as log:
            for _ in range(ROUNDS_OF_A_FILE):
                for _ in range(4):
                    piece = contents(name, place.chance.randrange(1, 6 * KIB), version, size)
                    assert log.write(piece) == len(piece)
                    size += len(piece)
                place.assert_holds(name, contents(name, size, version))
                yield
        (place.mounted / name).unlink()


def rename(place):
    """Makes, moves and removes names, by calls that fail or show if they are applied twice."""
    made, moved = place.mounted / "work/made", place.mounted / "work/moved"
    while True:
        made.mkdir()
        for name in ("a", "b"):
            with open(
                os.open(made / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "w"
            ) as new:
                new.write(name)
        os.link(made / "a", made / "link")
        (made / "symlink").symlink_to("b")
        os.setxattr(made, "user.mark", b"mark", os.XATTR_CREATE)
        rename_with(made / "a", made / "b", RENAME_EXCHANGE)
        rename_with(made, moved, RENAME_NOREPLACE)
        os.removexattr(moved, "user.mark")
        found = {path.name: path.read_text() for path in moved.iterdir()}
        assert found == {"a": "b", "b": "a", "link": "a", "symlink": "a"}, found
        for name in found:
            (moved / name).unlink()
        moved.rmdir()
        yield


def count_under_locks(place):
    """Adds to a counter that it shares, under each kind of lock. A second holder would find the
    total ahead of its shares."""
    for turn in itertools.count():
        for kind in KINDS:
            with open(place.mounted / "work" / kind, "r+b") as file:
                fd = file.fileno()
                assert lock(fd, kind, wait=True)
                total, *shares = COUNTER.unpack(os.pread(fd, COUNTER.size, 0))
                assert total == sum(shares), f"{kind} has two holders"
                os.pwrite(fd, COUNTER.pack(total + 1, *shares), 0)
                shares[turn % 2] += 1
                os.pwrite(fd, COUNTER.pack(total + 1, *shares), 0)
                if turn % 2:
                    lock(fd, kind, UNLOCKED)
        yield
