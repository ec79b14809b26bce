"""Every way of reading a file gives the source's bytes, whatever is cached."""

import errno
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import (
    GIB,
    KIB,
    MIB,
    READERS,
    Crowd,
    assert_contents,
    assert_same,
    read_range,
    wait_until,
)

ODD_SIZES = [0, 1, 4095, 4097, MIB - 1, MIB, MIB + 1, 3 * MIB + 511]


@pytest.mark.parametrize("state", ["cold", "partial", "whole", "read-through"])
def test_files_of_odd_sizes_read_the_same_in_every_way(source, mount, passthrough, state):
    cases = {f"{reader}-{size}": (reader, size) for reader in READERS for size in ODD_SIZES}
    source.populate({name: size for name, (_, size) in cases.items()})
    if state == "read-through":
        source.control.clock_shift_seconds = 0
        for name in cases:
            (source.backing / name).touch()
    mounted = mount(source)
    if state == "whole":
        mounted.warm()
    if state == "partial":
        for name, (_, size) in cases.items():
            read_range(mounted / name, max(size - 1, 0), 1)
        mounted.remount()

    for name, (reader, size) in cases.items():
        assert_contents(READERS[reader](mounted / name), name, size)


def test_a_file_larger_than_the_cache_reads_the_same_in_every_way(source, mount, passthrough):
    size = 12 * MIB + 13
    source.write("file", size)
    mounted = mount(source, "--size", "4M")
    for reader in READERS.values():
        assert_contents(reader(mounted / "file"), "file", size)


def test_offsets_past_4_gib_read_right_cold_and_warm(source, mount, passthrough):
    offsets = [0, 4 * GIB - 100, 5 * GIB - 8 * KIB]
    source.write_sparse("file", 5 * GIB, offsets, 8 * KIB)
    mounted = mount(source)
    for _ in ("cold", "warm"):
        for offset in offsets:
            data = read_range(mounted / "file", offset, 8 * KIB)
            assert_contents(data, "file", 8 * KIB, offset=offset)
        assert read_range(mounted / "file", 4 * GIB + 8 * MIB, 100) == bytes(100)
        assert read_range(mounted / "file", 5 * GIB, 100) == b""
        mounted.remount()


def seek_answers(path, offsets):
    def seek(offset, whence):
        try:
            return os.lseek(file.fileno(), offset, whence)
        except OSError as error:
            return errno.errorcode[error.errno]

    with open(path, "rb") as file:
        return [seek(at, whence) for at in offsets for whence in (os.SEEK_DATA, os.SEEK_HOLE)]


@pytest.mark.parametrize("state", ["cold", "warm"])
def test_a_sparse_file_has_the_holes_of_the_source(source, mount, passthrough, state):
    source.write_sparse("file", 6 * MIB, [MIB, 4 * MIB + 64 * KIB], 64 * KIB)
    offsets = [0, MIB, 2 * MIB, 5 * MIB, 6 * MIB]
    mounted = mount(source)
    if state == "warm":
        mounted.warm()
    assert seek_answers(mounted / "file", offsets) == seek_answers(source.backing / "file", offsets)
    for reader in READERS.values():
        assert_same(reader(mounted / "file"), (source.backing / "file").read_bytes())


@pytest.mark.racing
def test_a_file_warms_up_while_32_threads_open_and_close_it(source, mount, passthrough):
    size = 2 * MIB + 1
    names = [f"file-{number}" for number in range(4)]
    source.populate(dict.fromkeys(names, size))
    mounted = mount(source)

    for name in names:

        def open_and_close(*_, path=mounted / name):
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(lambda _: os.close(os.open(path, os.O_RDONLY)), range(64)))

        with open(mounted / name, "rb") as cold, Crowd(2, open_and_close) as crowd:
            crowd.advance(1)
            assert_contents(cold.read(), name, size)
            mounted.warm(name)
            assert_contents((mounted / name).read_bytes(), name, size)
            crowd.advance()
            assert_contents(os.pread(cold.fileno(), size, 0), name, size)
    assert (mounted.stats()["passthrough_opens"] > 0) is passthrough


def test_a_descriptor_opened_cold_can_be_reopened_once_warm(source, mount, passthrough):
    source.write("file", MIB)
    mounted = mount(source)
    with open(mounted / "file", "rb") as cold:
        mounted.warm()
        with open(mounted / "file", "rb"), open(f"/proc/self/fd/{cold.fileno()}", "rb") as again:
            assert_contents(again.read(), "file", MIB)


def test_a_file_that_was_read_to_its_end_comes_to_go_by_passthrough(source, mount, passthrough):
    source.write("file", 2 * MIB + 1)
    mounted = mount(source)

    def read_as_it_should_go():
        assert_contents((mounted / "file").read_bytes(), "file", 2 * MIB + 1)
        return mounted.stats()["passthrough_opens" if passthrough else "open_hits"]

    wait_until(read_as_it_should_go, "a warm open", mounted.stats)


def test_a_read_error_of_the_source_reaches_the_reader_and_is_not_kept(source, mount, passthrough):
    source.write("file", 100)
    mounted = mount(source)
    with source.control.failing(errno.EIO, "read"), pytest.raises(OSError, match="Input/output"):
        (mounted / "file").read_bytes()
    assert_contents((mounted / "file").read_bytes(), "file", 100)


def test_a_program_runs_from_the_mount_cold_and_warm(source, mount, passthrough):
    shutil.copy("/bin/echo", source.backing)
    mounted = mount(source)
    for _ in ("cold", "warm"):
        assert subprocess.check_output([mounted / "echo", "hello"]) == b"hello\n"
        mounted.warm()
