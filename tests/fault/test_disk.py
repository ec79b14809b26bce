"""A full, failing, read-only or stalled cache disk costs only speed, and caching resumes."""

import contextlib
import errno
import itertools
import os
import subprocess
from pathlib import Path

import pytest

from harness import (
    CHANGES,
    EVERYTHING,
    KIB,
    MIB,
    assert_contents,
    assert_refused,
    assert_same,
    emberfs,
    mount_table,
    wait_until,
)

SIZES = {"large": 3 * MIB + 5, **{f"small-{number}": 20 * KIB + number for number in range(12)}}


def dataset(source, folder):
    """Writes a folder of files, and returns what read_anew() should find in it."""
    written = source.populate({f"{folder}/{name}": size for name, size in SIZES.items()})
    return {Path(name).name: data for name, data in written.items()}


def read_anew(folder, expected):
    """Reads each file past the kernel's pages, which would hide the cache's disk."""
    assert sorted(os.listdir(folder)) == sorted(expected)
    for name, data in expected.items():
        with open(folder / name, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            assert_same(file.read(), data, name)


def pins(mounted, name):
    return mounted.cli("pin", mounted / name, expect=None).returncode == 0


def disk_state(mounted):
    return mounted.stats()["disks"][0]["state"]


def read_until_state(mounted, folder, expected, state):
    def reached():
        read_anew(mounted / folder, expected)
        return disk_state(mounted) == state

    wait_until(reached, f"the disk to be {state}", mounted.stats)


def assert_caching_resumes(source, mounted, folder="later"):
    """Mere reading makes new files warm."""
    expected = dataset(source, folder)

    def is_warm():
        before = source.control.read_bytes
        read_anew(mounted / folder, expected)
        return source.control.read_bytes == before and mounted.is_cached(folder)

    wait_until(is_warm, "caching to resume", mounted.stats)
    wait_until(lambda: disk_state(mounted) == "ok", "a sound disk", mounted.stats)


def use_up(folder, file_bytes):
    """Makes files of this size until the filesystem refuses one."""
    with pytest.raises(OSError) as refusal:
        for number in itertools.count():
            with open(folder / f"ballast-{number}", "wb") as file:
                if file_bytes:
                    os.posix_fallocate(file.fileno(), 0, file_bytes)
    assert refusal.value.errno == errno.ENOSPC


def free_up(folder):
    for path in folder.glob("ballast-*"):
        path.unlink()


@pytest.mark.parametrize("when", ["before-first-mount", "before-remount", "while-mounted"])
@pytest.mark.parametrize("file_bytes", [64 * MIB, 0], ids=["blocks", "inodes"])
def test_a_full_disk_is_read_past_until_it_has_room(workspace, source, mount, file_bytes, when):
    disk = workspace.disk(32 * MIB, mkfs_options=["-N", "128", "-m", "0"])
    early, expected = dataset(source, "early"), dataset(source, "cold")
    if when == "before-first-mount":
        use_up(disk, file_bytes)
    mounted = mount(source, cache=disk / "cache")
    if when != "before-first-mount":
        mounted.warm("early")
        if when == "before-remount":
            mounted.unmount()
        use_up(disk, file_bytes)
        if when == "before-remount":
            mounted.start()

    read_anew(mounted / "cold", expected)
    read_anew(mounted / "early", early)
    (mounted / "written").write_bytes(b"through")
    assert (source.backing / "written").read_bytes() == b"through"
    assert disk_state(mounted) != "failed"

    free_up(disk)
    # A worker that began without its folder is replaced, so as to keep pins there.
    mounted.expected_restarts = None
    wait_until(lambda: pins(mounted, "written"), "a pin")
    assert_caching_resumes(source, mounted)


def test_a_disk_that_counts_no_inodes_is_not_taken_for_full(workspace, source, mount):
    disk = workspace.memory_folder("size=64m,nr_inodes=0")
    assert os.statvfs(disk).f_files == 0
    mounted = mount(source, cache=disk / "cache")
    assert_caching_resumes(source, mounted)
    assert "is full" not in mounted.log()


@pytest.mark.parametrize("kind", ["btrfs", "xfs"])
def test_other_filesystems_hold_a_cache(workspace, source, mount, kind):
    if not mount_table.can_make(kind):
        pytest.skip(f"this needs {kind} in the kernel, and mkfs.{kind}")
    mounted = mount(source, cache=workspace.disk(320 * MIB, kind) / "cache")
    assert_caching_resumes(source, mounted)


@contextlib.contextmanager
def stalling(control):
    control.unkillable = 1
    # As on a real disk, close() does not wait.
    with control.hanging(*(set(EVERYTHING) - {"flush", "release"})):
        yield


FAULTS = {
    "io-error": lambda control: control.failing(errno.EIO),
    "read-only": lambda control: control.failing(errno.EROFS, *CHANGES),
    "stall": stalling,
}


@pytest.fixture
def disk(workspace):
    made = workspace.counting_source()
    made.control.clock_shift_seconds = 0
    return made


def mount_impatiently(mount, source, disk, *options):
    options = ("--no-passthrough", "--disk-timeout", "2s", *options)
    mounted = mount(source, *options, cache=disk.path / "cache")
    # A worker that began on a stalled disk is replaced, and a loaded machine may look like one.
    mounted.expected_restarts = None
    return mounted


@pytest.mark.parametrize(
    ("fault", "options"),
    [("io-error", []), ("read-only", []), ("stall", []), ("stall", ["--no-io-uring"])],
    ids=["io-error", "read-only", "stall", "stall-of-threads"],
)
def test_readers_pass_a_failed_disk_by_until_it_works(source, mount, disk, fault, options):
    warm, cold = dataset(source, "warm"), dataset(source, "cold")
    mounted = mount_impatiently(mount, source, disk, *options)
    assert_caching_resumes(source, mounted, "warm")

    with open(mounted / "warm/large", "rb") as held, FAULTS[fault](disk.control):
        os.posix_fadvise(held.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert_contents(held.read(), "warm/large", SIZES["large"])
        read_until_state(mounted, "cold", cold, "failed")
        read_anew(mounted / "warm", warm)
        (mounted / "warm/small-0").write_bytes(b"changed")
        warm["small-0"] = b"changed"
        wait_until(lambda: "has failed" in mounted.log(), "a line in the log")

    assert_caching_resumes(source, mounted)
    read_anew(mounted / "warm", warm)


# LeakSanitizer stops every thread at exit, and would wait for ever for the one on the stalled disk.
@pytest.mark.parametrize("fault", ["io-error", pytest.param("stall", marks=pytest.mark.heavy)])
def test_a_worker_starts_and_an_unmount_ends_on_a_failed_disk(source, mount, disk, fault):
    expected = dataset(source, "warm")
    mounted = mount_impatiently(mount, source, disk)
    assert_caching_resumes(source, mounted, "warm")
    with FAULTS[fault](disk.control):
        disk.control.unkillable = 0
        mounted.kill_worker()
        read_until_state(mounted, "warm", expected, "failed")
        mounted.unmount()


def test_pins_come_back_with_a_disk_that_stalled_as_the_worker_began(source, mount, disk):
    expected = dataset(source, "warm")
    mounted = mount_impatiently(mount, source, disk)
    assert_caching_resumes(source, mounted, "warm")
    wait_until(lambda: pins(mounted, "warm"), "a pin")
    with stalling(disk.control):
        mounted.kill_worker()
        read_anew(mounted / "warm", expected)

    wait_until(lambda: "warm" in mounted.cli("pins", mounted.path, expect=None).stdout, "the pin")
    assert_caching_resumes(source, mounted)


def test_new_opens_avoid_ext4_that_an_error_made_read_only(workspace, source, mount, passthrough):
    disk = workspace.disk(32 * MIB, mkfs_options=["-e", "remount-ro"])
    warm, cold = dataset(source, "warm"), dataset(source, "cold")
    mounted = mount(source, cache=disk / "cache")
    mounted.warm("warm")
    subprocess.run(["mount", "--no-mtab", "-o", "remount,abort", disk], check=True)

    read_anew(mounted / "warm", warm)
    read_until_state(mounted, "cold", cold, "failed")
    read_anew(mounted / "warm", warm)


@pytest.mark.parametrize("value", ["0", "99ms", "2h", "soon"])
def test_a_disk_timeout_out_of_range_is_refused(workspace, plain_source, value):
    arguments = [plain_source.path, workspace.folder("mount"), "--cache", workspace.folder("cache")]
    done = emberfs("mount", *arguments, "--disk-timeout", value, expect=None)
    assert_refused(done, "--disk-timeout", "100ms to 1h")


def test_a_change_that_a_failed_disk_missed_is_not_forgotten_with_the_worker(source, mount, disk):
    expected = dataset(source, "warm")
    cold = dataset(source, "cold")
    mounted = mount_impatiently(mount, source, disk, "--revalidate", "never")
    mounted.warm("warm")
    with disk.control.failing(errno.EIO):
        read_until_state(mounted, "cold", cold, "failed")
        (mounted / "warm/small-0").write_bytes(b"changed")
        (mounted / "warm/small-1").unlink()
        mounted.kill_worker()
    expected["small-0"] = b"changed"
    del expected["small-1"]

    wait_until(lambda: disk_state(mounted) == "ok", "a sound disk", mounted.stats)
    mounted.remount()
    read_anew(mounted / "warm", expected)
