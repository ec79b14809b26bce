"""--on-write keeps what was written, and nothing that the source does not have."""

import errno
import os

import pytest

from harness import KIB, MIB, assert_same, contents, wait_until

DATA = contents("checkpoint", 3 * MIB + 5000)


@pytest.fixture
def mounted(source, mount):
    source.control.clock_shift_seconds = 0
    made = mount(source)
    made.cli("policy", "add", "fname={*.pt*}", "cache", "--on-write", made.path)
    return made


def sequentially(path):
    with open(path, "wb", buffering=0) as file:
        for start in range(0, len(DATA), 300 * KIB + 1):
            file.write(DATA[start : start + 300 * KIB + 1])
        os.fsync(file.fileno())


def by_appending(path):
    with open(path, "ab", buffering=0) as file:
        file.write(DATA[:100])
        file.write(DATA[100:])


def with_patches(path):
    with open(path, "wb", buffering=0) as file:
        file.write(bytes(2 * MIB) + DATA[2 * MIB :])
        os.pwrite(file.fileno(), DATA[100 : 2 * MIB], 100)
        os.pwrite(file.fileno(), DATA[:100], 0)


def under_a_temporary_name(path):
    sequentially(f"{path}.tmp")
    os.rename(f"{path}.tmp", path)


@pytest.mark.racing
@pytest.mark.parametrize(
    "write", [sequentially, by_appending, with_patches, under_a_temporary_name]
)
def test_a_checkpoint_is_read_back_without_the_source(source, passthrough, mounted, write):
    write(mounted / "a.pt")
    assert_same((mounted / "a.pt").read_bytes(), DATA)
    mounted.remount()
    assert_same((mounted / "a.pt").read_bytes(), DATA)
    assert source.control.read_bytes == 0
    assert_same((source.backing / "a.pt").read_bytes(), DATA)


def test_a_file_that_no_rule_matches_is_not_kept(mounted):
    sequentially(mounted / "a.log")
    assert not mounted.is_cached("a.log")


def test_nothing_is_kept_on_a_source_with_whole_seconds(source, mounted):
    source.control.whole_seconds = True
    sequentially(mounted / "a.pt")
    mounted.remount()
    assert_same((mounted / "a.pt").read_bytes(), DATA)
    assert source.control.read_bytes >= len(DATA)


@pytest.mark.parametrize("call", ["write", "fsync"])
def test_nothing_is_kept_after_a_refusal(source, mounted, call):
    with open(mounted / "a.pt", "wb", buffering=0) as file:
        file.write(DATA)
        with source.control.failing(errno.ENOSPC, call), pytest.raises(OSError):
            file.write(b"refused")
            os.fsync(file.fileno())
    mounted.remount()
    assert_same((mounted / "a.pt").read_bytes(), (source.backing / "a.pt").read_bytes())
    assert source.control.read_bytes >= len(DATA)


def overwrite(path):
    with open(path, "r+b") as file:
        file.write(b"another writer")


@pytest.mark.parametrize("where", ["this node", "another node"])
@pytest.mark.parametrize("when", ["between writes", "before the close", "after the close"])
def test_another_writers_change_is_read(source, mounted, where, when):
    other = (mounted.path if where == "this node" else source.backing) / "a.pt"

    def interfere(moment):
        if moment == when:
            written_ns = other.stat().st_ctime_ns
            overwrite(other)
            # A change within the tick of a write leaves no trace on the source.
            while when != "after the close" and other.stat().st_ctime_ns == written_ns:
                overwrite(other)

    with open(mounted / "a.pt", "wb", buffering=0) as file:
        file.write(DATA[:MIB])
        interfere("between writes")
        file.write(DATA[MIB:])
        interfere("before the close")
    interfere("after the close")
    mounted.remount()
    assert_same((mounted / "a.pt").read_bytes(), b"another writer" + DATA[14:])


def test_a_file_too_large_to_keep_is_written_and_gives_its_room_back(source, mounted):
    mounted.options += ["--size", "12M"]
    mounted.remount()
    (mounted / "a.pt").write_bytes(DATA * 5)
    assert_same((source.backing / "a.pt").read_bytes(), DATA * 5)
    os.unlink(mounted / "a.pt")
    wait_until(lambda: mounted.stats()["used_bytes"] < 5 * MIB, "the room", mounted.stats)
    sequentially(mounted / "b.pt")
    assert_same((mounted / "b.pt").read_bytes(), DATA)
    assert source.control.read_bytes == 0


def test_a_pin_that_ends_during_the_write_does_not_hold_the_file(source, mounted):
    (mounted / "run").mkdir()
    mounted.cli("pin", mounted / "run")
    with open(mounted / "run/model.pt", "wb", buffering=0) as file:
        file.write(DATA)
        mounted.cli("unpin", mounted / "run")
    # The open waits until the file is kept or given up, and never unpins.
    assert_same((mounted / "run/model.pt").read_bytes(), DATA)
    mounted.wait_for_stats(pinned_bytes=0)
