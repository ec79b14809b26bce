"""Readers outlive the worker."""

import mmap
import os
import random

import pytest

from harness import KIB, MIB, READERS, Child, Crowd, assert_contents, assert_same


@pytest.mark.racing
def test_eight_readers_notice_nothing_of_killed_workers(source, mount, passthrough):
    expected = source.populate({f"{number}": 300 * KIB * number + 1 for number in range(12)})
    mounted = mount(source, "--size", "12M")
    held = {}

    def read(index, turn):
        chance = random.Random(index * 1_000_000 + turn)
        name = chance.choice(list(expected))
        reader = chance.choice(list(READERS.values()))
        assert_same(reader(mounted / name), expected[name], name)
        if not held:
            held.update(name=name, fd=os.open(mounted / name, os.O_RDONLY))
        data = expected[held["name"]]
        os.posix_fadvise(held["fd"], 0, 0, os.POSIX_FADV_DONTNEED)
        assert_same(os.pread(held["fd"], len(data), 0), data, "the file held open")
        assert len(os.listdir(mounted)) == len(expected)

    with Crowd(8, read) as crowd:
        for _ in range(int(os.environ.get("EMBERFS_KILLS", "4"))):
            crowd.advance()
            mounted.kill_worker()
        crowd.advance()


@pytest.mark.parametrize("operation", ["lookup", "open", "read"])
def test_a_call_that_waits_for_the_source_outlives_the_worker(source, mount, operation):
    source.write("file", MIB + 1)
    mounted = mount(source)
    with source.control.hanging(operation):
        reader = Child((mounted / "file").read_bytes)
        source.control.wait_for_waiting(1, operation)
        mounted.kill_worker()
    assert_contents(reader.result(), "file", MIB + 1)


def test_names_that_just_fill_their_records_outlive_the_worker(source, mount):
    lengths = [1, 26, 27, 42, 43, 74, 75, 255]
    names = [letter * length for length in lengths for letter in "ab"]
    expected = source.populate({f"{name}/{name}": 100 for name in names})
    mounted = mount(source)
    folders = {name: os.open(mounted / name, os.O_PATH) for name in names}
    mounted.kill_worker()
    for name, folder in folders.items():
        fd = os.open(name, os.O_RDONLY, dir_fd=folder)
        assert os.read(fd, 200) == expected[f"{name}/{name}"]
        os.close(fd)
        os.close(folder)


@pytest.mark.parametrize("state", ["cold", "warm"])
def test_a_mapping_of_a_removed_file_outlives_the_worker(source, mount, passthrough, state):
    backing = source.write("file", 3 * MIB)
    mounted = mount(source)
    if state == "warm":
        mounted.warm()
    with (
        open(mounted / "file", "rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapping,
    ):
        backing.unlink()
        mounted.kill_worker()
        Child(lambda: assert_contents(mapping[:], "file", 3 * MIB)).result()


def test_a_listing_goes_on_where_it_was(source, mount):
    names = sorted(f"a-name-that-takes-room-{number}" for number in range(1500))
    source.populate(dict.fromkeys(names, 0))
    mounted = mount(source)
    with os.scandir(mounted) as listing:
        first = next(listing)
        mounted.kill_worker()
        assert sorted(entry.name for entry in [first, *listing]) == names


def test_counters_outlive_the_worker(source, mount):
    source.write("file", 8 * KIB)
    mounted = mount(source)
    (mounted / "file").read_bytes()
    mounted.wait_for_stats(miss_bytes=8 * KIB)
    mounted.kill_worker()
    stats = mounted.stats()
    assert (stats["open_misses"], stats["miss_bytes"], stats["worker_restarts"]) == (1, 8 * KIB, 1)
