"""Reading from kernel NFS, on a kernel that has neither passthrough nor RESEND."""

import errno
import os
import signal

import pytest

from harness import (
    KIB,
    MIB,
    READERS,
    Child,
    Crowd,
    assert_contents,
    assert_same,
    assert_tree,
    contents,
    wait_until,
)

DATASET = {**{f"train/{n % 2}/{n}.jpg": 3001 * n for n in range(8)}, "shard.tar": 2 * MIB + 17}
SIZE = 70 * KIB + 1
NEW_SIZES = {"same-size": SIZE, "longer": 2 * SIZE, "shorter": 5000}
REWRITES = {
    f"{change}-{reader}": (size, READERS[reader])
    for change, size in NEW_SIZES.items()
    for reader in ("read", "shared-map")
}
LOST = (errno.ESTALE, errno.EIO)


def test_stats_say_why_there_is_no_passthrough(mounted):
    assert os.uname().release.startswith("6.1.")
    stats = mounted.stats()
    assert stats["passthrough"] is False
    assert "Linux 6.9" in stats["passthrough_reason"]
    assert stats["passthrough_reason"] in mounted.cli("stats", mounted.path).stdout


@pytest.mark.parametrize("mode", ["always", "never"])
def test_later_epochs_fetch_nothing_even_after_a_remount(export, source, mounted, folder):
    expected = source.populate(DATASET)
    source.settle()
    before = export.read_bytes()
    assert_tree(folder, expected)
    mounted.wait_until_cached(folder)
    fetched = export.read_bytes()
    assert fetched - before >= sum(DATASET.values())

    assert_tree(folder, expected)
    mounted.remount()
    assert_tree(folder, expected)
    assert export.read_bytes() == fetched


def test_mmap_and_direct_reads_are_right_cold_and_warm(source, mounted, folder):
    sizes = {"empty": 0, "small": 4097, "large": MIB + 513}
    expected = source.populate({f"{way}/{name}": sizes[name] for way in READERS for name in sizes})
    source.settle()
    for state in ("cold", "warm"):
        if state == "warm":
            mounted.warm(folder)
        for name, data in expected.items():
            assert_same(READERS[name.split("/")[0]](folder / name), data, f"{state} {name}")


@pytest.mark.parametrize("when", ["mounted", "unmounted"])
def test_the_next_open_sees_a_file_rewritten_in_place(source, mounted, folder, when):
    expected = source.populate(dict.fromkeys(REWRITES, SIZE))
    assert_tree(mounted.warm(folder), expected)
    if when == "unmounted":
        mounted.unmount()
    for name, (size, _) in REWRITES.items():
        source.write(name, size, 2)
    if when == "unmounted":
        mounted.start()
    for name, (size, read) in REWRITES.items():
        assert_contents(read(folder / name), name, size, 2)


def wait_for_replacement(path, old, new, read=READERS["read"]):
    """The client may know the name by its old file for a while, and the server may still have
    that open or lose it at any moment."""

    def is_replaced():
        # A mapping reports a lost file with a signal.
        reader = Child(read, path)
        if reader.wait() == -signal.SIGBUS:
            return False
        try:
            data = reader.result()
        except OSError as error:
            assert error.errno in LOST
            return False
        if data != old:
            assert_same(data, new, path.name)
        return data == new

    wait_until(is_replaced, f"the new {path.name}")


def test_a_file_renamed_over_a_cached_one_takes_its_place_whole(source, mounted, folder):
    old = source.populate(dict.fromkeys(REWRITES, SIZE))
    assert_tree(mounted.warm(folder), old)
    new = {name: source.replace(name, size, 2).read_bytes() for name, (size, _) in REWRITES.items()}
    for name, (_, read) in REWRITES.items():
        wait_for_replacement(folder / name, old[name], new[name], read)


@pytest.mark.parametrize("mode", ["always", "never"])
def test_a_file_replaced_under_its_reader_gives_old_bytes_or_an_error(source, mounted, folder):
    size = 16 * MIB
    offsets = (0, 8 * MIB, 15 * MIB)
    source.write_sparse("file", size, offsets, 4 * KIB)
    source.settle()
    with open(folder / "file", "rb", buffering=0) as file:
        assert_contents(file.read(4 * KIB), "file", 4 * KIB)
        # Of the same size, so that a reopen by name would find bytes at every offset.
        with open(source.backing / "draft", "wb") as draft:
            draft.write(contents("file", 4 * KIB, 2))
            draft.truncate(size)
        (source.backing / "draft").rename(source.backing / "file")
        for offset in reversed(offsets):
            try:
                data = os.pread(file.fileno(), 4 * KIB, offset)
            except OSError as error:
                assert error.errno in LOST
            else:
                assert_contents(data, "file", 4 * KIB, 1, offset)

    def read_start(path):
        mounted.cli("refresh", folder, expect=None)
        with open(path, "rb", buffering=0) as file:
            return file.read(4 * KIB)

    old, new = (contents("file", 4 * KIB, version) for version in (1, 2))
    wait_for_replacement(folder / "file", old, new, read_start)


def test_names_made_and_removed_on_the_server_catch_up(source, mounted, folder):
    assert_tree(mounted.warm(folder), {})
    assert not (folder / "file").exists()
    source.write("file", 100)
    wait_until((folder / "file").exists, "the new file")
    assert_contents(mounted.warm(folder / "file").read_bytes(), "file", 100)
    (source.backing / "file").unlink()
    wait_until(lambda: not os.listdir(folder), "the listing to be empty")

    def is_gone():
        try:
            os.close(os.open(folder / "file", os.O_RDONLY))
        except OSError as error:
            assert error.errno in (errno.ENOENT, errno.ESTALE)
            return error.errno == errno.ENOENT
        return False

    wait_until(is_gone, "the file to be gone")


def test_readers_notice_nothing_of_killed_workers(source, mounted, folder):
    expected = source.populate({str(number): 50 * KIB * number + 1 for number in range(4)})
    ways = list(READERS.values())

    with open(folder / "3", "rb", buffering=0) as held:

        def read(index, turn):
            name = str((index + turn) % len(expected))
            assert_same(ways[index](folder / name), expected[name], name)
            os.posix_fadvise(held.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            assert_same(os.pread(held.fileno(), MIB, 0), expected["3"], "the file held open")

        with Crowd(len(ways), read) as crowd:
            for _ in range(2):
                crowd.advance()
                mounted.kill_worker()
            crowd.advance()
