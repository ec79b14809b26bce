"""The ways in which jobs read a file."""

import mmap
import os
from functools import partial
from pathlib import Path

from .contents import MIB, assert_same


def read_range(path, offset, size):
    with open(path, "rb", buffering=0) as file:
        return os.pread(file.fileno(), size, offset)


def read_mapped(path, flags=mmap.MAP_SHARED):
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            return b""
        with mmap.mmap(file.fileno(), 0, flags, mmap.PROT_READ) as mapping:
            return mapping[:]


def read_direct(path):
    fd = os.open(path, os.O_RDONLY | os.O_DIRECT)
    with open(fd, "rb", buffering=0) as file, mmap.mmap(-1, MIB) as aligned:
        pieces = [aligned[: file.readinto(aligned)]]
        while len(pieces[-1]) == MIB:
            pieces.append(aligned[: file.readinto(aligned)])
        return b"".join(pieces)


def read_tree(folder):
    """One epoch: the bytes of every file, by its path from the folder."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def assert_tree(folder, expected):
    """Reads one epoch, and compares it with what Source.populate() returned."""
    found = read_tree(folder)
    assert found.keys() == expected.keys(), f"names differ: {found.keys() ^ expected.keys()}"
    for name, data in found.items():
        assert_same(data, expected[name], name)


READERS = {
    "read": Path.read_bytes,
    "shared-map": read_mapped,
    "private-map": partial(read_mapped, flags=mmap.MAP_PRIVATE),
    "direct": read_direct,
}
