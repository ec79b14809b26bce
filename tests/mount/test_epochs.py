"""The main job: what is fetched from the source, counted at the source."""

import mmap
import os
import random

import pytest

from harness import (
    GIB,
    KIB,
    MIB,
    Child,
    assert_contents,
    assert_tree,
    read_range,
    wait_until,
)

DATASET = {
    **{f"train/{n % 4}/{n}.jpg": 3001 * n for n in range(24)},
    # The largest whose checksums are in its own row of the catalog, and the next.
    "train/brim.jpg": 256 * KIB,
    "train/over.jpg": 256 * KIB + 1,
    "shards/even.tar": 4 * MIB,
    "shards/odd.tar": 9 * MIB + 17,
}


@pytest.mark.racing
@pytest.mark.parametrize("options", [[], ["--no-io-uring"], ["--read-only"]], ids=str)
def test_later_epochs_fetch_nothing_even_after_a_remount(source, mount, passthrough, options):
    expected = source.populate(DATASET)
    mounted = mount(source, *options)
    assert_tree(mounted.path, expected)
    mounted.wait_for_stats(cached_bytes=sum(DATASET.values()))
    assert source.control.read_bytes == sum(DATASET.values())

    assert_tree(mounted.path, expected)
    mounted.remount()
    assert_tree(mounted.path, expected)
    assert source.control.read_bytes == sum(DATASET.values())


@pytest.mark.parametrize("mode", ["never", "1h"])
def test_a_trusted_dataset_is_read_with_no_call_on_the_source(source, mount, passthrough, mode):
    expected = source.populate(DATASET)
    (source.backing / "latest").symlink_to("shards/odd.tar")
    expected["latest"] = expected["shards/odd.tar"]
    mounted = mount(source, "--revalidate", mode)
    assert_tree(mounted.path, expected)
    mounted.wait_for_stats(cached_bytes=sum(DATASET.values()))
    # RELEASE is asynchronous, and closing a file on the source is a call on it.
    wait_until(lambda: source.control.open_files == 0, "the first epoch's files to be closed")

    for _ in ("as it is", "after a remount"):
        source.control.reset_counts()
        assert_tree(mounted.path, expected)
        assert source.control.dataset_calls == 0, source.control.counts()
        mounted.remount()


def test_a_plain_listing_of_a_cold_folder_does_not_stat_it_all(source, mount):
    names = {f"{number:05}" for number in range(5000)}
    for name in names:
        (source.backing / name).touch()
    mounted = mount(source, "--read-only", "--revalidate", "never")
    assert set(os.listdir(mounted.path)) == names
    assert source.control.dataset_calls < len(names), source.control.counts()


def test_scattered_reads_fetch_little_of_a_large_file(source, mount, passthrough):
    offsets = [page * 4 * KIB for page in random.Random(1).sample(range(GIB // (4 * KIB)), 24)]
    source.write_sparse("large", GIB, offsets, 4 * KIB)
    mounted = mount(source)
    with open(mounted / "large", "rb", buffering=0) as file:
        for offset in offsets:
            data = os.pread(file.fileno(), 4 * KIB, offset)
            assert_contents(data, "large", 4 * KIB, offset=offset)
    mounted.unmount()
    assert 0 < source.control.read_bytes <= 50 * MIB


def test_part_of_a_file_stays_cached_across_a_remount(source, mount, passthrough):
    source.write("file", 8 * MIB)
    mounted = mount(source)
    read_range(mounted / "file", 5 * MIB + 64 * KIB, 100)
    wait_until(lambda: mounted.stats()["cached_bytes"] >= MIB, "the extent to be kept")
    mounted.remount()

    source.control.reset_counts()
    offset = 5 * MIB + 512 * KIB
    assert_contents(read_range(mounted / "file", offset, 100), "file", 100, offset=offset)
    assert source.control.read_bytes == 0


@pytest.mark.heavy
def test_opening_30000_large_files_fetches_no_data(workspace, mount, passthrough):
    source = workspace.counting_source(workspace.memory_folder())
    names = [str(number) for number in range(30_000)]
    for name in names:
        source.write_sparse(name, GIB, [], 0)
    source.control.kernel_cache_ns = 600 * 10**9
    mounted = mount(source)
    for name in names:
        os.close(os.open(f"{mounted.path}/{name}", os.O_RDONLY))
    mounted.unmount()
    assert source.control.calls("read") == 0


@pytest.mark.racing
def test_eight_readers_of_a_cold_file_fetch_each_extent_once(source, mount, passthrough):
    size = 12 * MIB + 3
    source.write("file", size)
    mounted = mount(source)

    def read(index):
        with open(mounted / "file", "rb") as file:
            (source.backing / f"opened-{index}").touch()
            assert_contents(file.read(), "file", size)

    with source.control.hanging("read"):
        readers = [Child(read, index) for index in range(8)]
        wait_until(lambda: len(os.listdir(source.backing)) == 9, "all to open the file")
        source.control.wait_for_waiting(1, "read")
    for reader in readers:
        reader.result()
    mounted.unmount()
    assert source.control.read_bytes == size


def test_a_sequential_reader_is_read_ahead_of_in_parallel(source, mount):
    source.write_sparse("file", GIB, [], 0)
    mounted = mount(source)

    def read_on():
        # O_DIRECT keeps the kernel's own read-ahead out of it.
        fd = os.open(mounted / "file", os.O_RDONLY | os.O_DIRECT)
        aligned = mmap.mmap(-1, 128 * KIB)
        while source.control.most_concurrent_reads < 3:
            assert os.readv(fd, [aligned]), "the whole file was fetched piece by piece"

    source.control.set_latency(0.05, "read")
    Child(read_on).result()
