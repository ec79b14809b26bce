"""A warm file is held in RAM once, and not both under the mount and as its cache file."""

import ctypes
import mmap
import os
import subprocess

import pytest

from harness import MIB, READERS, assert_same, wait_until
from harness.damage import data_files

SYS_CACHESTAT = 451


def resident_bytes(path):
    """Of the file's own pages. mincore would follow a mapping through to the cache file."""
    whole_file, counts = (ctypes.c_uint64 * 2)(), (ctypes.c_uint64 * 5)()
    with open(path, "rb") as file:
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.syscall(SYS_CACHESTAT, file.fileno(), whole_file, counts, 0) != 0:
            pytest.skip(f"cachestat, of Linux 6.5, fails: {os.strerror(ctypes.get_errno())}")
    return counts[0] * mmap.PAGESIZE


@pytest.mark.heavy
@pytest.mark.parametrize("reader", ["read", "shared-map"])
def test_reading_a_warm_file_leaves_one_copy_in_ram(source, mount, passthrough, reader):
    data = source.write("file", 8 * MIB).read_bytes()
    mounted = mount(source)
    kind = subprocess.check_output(["stat", "-fc%T", mounted.cache], text=True).strip()
    if kind in ("tmpfs", "overlayfs"):
        pytest.skip(f"a cache on {kind} has no page cache of its own: set TMPDIR to a disk")
    path = mounted.warm("file")
    cache_file = max(data_files(mounted.cache), key=os.path.getsize)
    holder, other = (cache_file, path) if passthrough else (path, cache_file)

    def read_into_ram():
        assert_same(READERS[reader](path), data, "file")
        return resident_bytes(holder) == len(data)

    # The kernel may take pages back at any time.
    wait_until(read_into_ram, f"{holder} to be in RAM")
    assert resident_bytes(other) == 0
