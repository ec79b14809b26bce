"""The source hangs, is away, or holds a mount that cannot be trusted."""

import contextlib
import errno
import os
import signal
import subprocess

import pytest

from harness import (
    ALICE,
    KIB,
    MIB,
    ROOT,
    Child,
    CountingSource,
    assert_contents,
    assert_refused,
    assert_tree,
    mount_table,
    read_range,
    wait_until,
)

WAITERS = 100
COLD_BYTES = 8 * KIB
DATASET = {"top": 5 * KIB, "a/large": 2 * MIB + 1, "a/b/small": 100, "a/empty": 0}


def read_cold(mounted, number):
    name = f"cold/{number}"
    assert_contents((mounted / name).read_bytes(), name, COLD_BYTES)


def start_waiters(source, mounted, count):
    """Returns processes that each wait for a file of their own. Reads must be hanging."""
    source.populate({f"cold/{number}": COLD_BYTES for number in range(count)})
    waiters = [Child(read_cold, mounted, number) for number in range(count)]
    source.control.wait_for_waiting(count, "read")
    return waiters


def assert_unreachable(function, *arguments):
    with pytest.raises(OSError) as refusal:
        function(*arguments)
    assert refusal.value.errno in (errno.EHOSTDOWN, errno.EIO)


def assert_changes_fail(mounted):
    top = mounted / "top"
    assert_unreachable((mounted / "new").write_bytes, b"lost")
    assert_unreachable((mounted / "a/__pycache__").mkdir)
    assert_unreachable(top.write_bytes, b"lost")
    assert_unreachable(os.truncate, top, 0)
    assert_unreachable(top.chmod, 0o600)
    assert_unreachable(os.link, top, mounted / "link")
    assert_unreachable((mounted / "a").rename, mounted / "moved")
    assert_unreachable(top.unlink)


def test_cached_files_stats_and_df_answer_while_the_source_hangs(source, mount, passthrough):
    source.write("warm", MIB + 1)
    mounted = mount(source, "--revalidate", "never")
    mounted.warm("warm")
    blocks = os.statvfs(source.path).f_blocks
    wait_until(lambda: os.statvfs(mounted).f_blocks == blocks, "df to know the source")

    with source.control.hanging("read"):
        waiters = start_waiters(source, mounted, WAITERS)
        with source.control.hanging():
            assert_contents(Child((mounted / "warm").read_bytes).result(), "warm", MIB + 1)
            assert Child(os.statvfs, mounted).result().f_blocks == blocks
            wait_until(lambda: mounted.stats()["source_state"] != "ok", "stats to tell")
            for waiter in waiters[::2]:
                waiter.signal(signal.SIGKILL)
            assert {waiter.wait() for waiter in waiters[::2]} == {-signal.SIGKILL}

    for waiter in waiters[1::2]:
        waiter.result()
    read_cold(mounted, 0)
    mounted.wait_for_stats(source_state="ok")


@pytest.mark.racing
def test_a_hang_at_the_end_of_a_streak_of_small_reads_holds_up_nobody(source, mount):
    source.populate({"warm": 4 * MIB, "other": KIB, "cold": MIB})
    mounted = mount(source, "--revalidate", "never", "--no-passthrough")
    mounted.warm("warm")
    mounted.warm("other")

    def read_pages():
        warm, cold = (os.open(mounted / name, os.O_RDONLY) for name in ("warm", "cold"))
        for fd in (warm, cold):
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
        pages = [os.pread(warm, 4 * KIB, offset) for offset in range(0, 4 * MIB, 4 * KIB)]
        os.pread(cold, 4 * KIB, 0)
        assert_contents(b"".join(pages), "warm", 4 * MIB)

    with source.control.hanging("read"):
        reader = Child(read_pages)
        source.control.wait_for_waiting(1, "read")
        assert_contents(Child((mounted / "other").read_bytes).result(), "other", KIB)
    reader.result()


@pytest.mark.parametrize("call", ["lookup", "open", "readdir"])
def test_a_process_that_waits_for_metadata_can_be_killed(source, mount, call):
    source.write("folder/file", KIB)
    mounted = mount(source)
    expected = {"file": (source.backing / "folder/file").read_bytes()}
    with source.control.hanging(call):
        waiter = Child(assert_tree, mounted / "folder", expected)
        source.control.wait_for_waiting(1, call)
        waiter.kill()
    assert_tree(mounted / "folder", expected)


@pytest.mark.parametrize("unkillable", [0, 1], ids=["killable", "unkillable"])
def test_waiters_outlive_a_worker_that_is_killed_during_a_hang(source, mount, unkillable):
    source.write("warm", KIB)
    mounted = mount(source, "--revalidate", "never")
    mounted.warm("warm")
    source.control.unkillable = unkillable
    with source.control.hanging("read"):
        waiters = start_waiters(source, mounted, 10)
        with source.control.hanging():
            mounted.kill_worker()
            assert_contents(Child((mounted / "warm").read_bytes).result(), "warm", KIB)
    for waiter in waiters:
        waiter.result()


def test_unmount_ends_while_the_source_hangs(source, mount):
    mounted = mount(source)
    with source.control.hanging("read"):
        waiters = start_waiters(source, mounted, 10)
        with source.control.hanging():
            for waiter in waiters:
                waiter.kill()
            mounted.unmount()
    assert not mount_table.find(mounted.path)


def test_a_source_that_is_unmounted_gives_errors_and_purges_nothing(source, mount):
    expected = source.populate(DATASET)
    mounted = mount(source)
    mounted.warm()
    source.stop()

    assert_unreachable(os.listdir, mounted)
    assert_unreachable((mounted / "top").read_bytes)
    assert_changes_fail(mounted)
    mounted.wait_for_stats(source_state="down")
    assert not os.listdir(source.path)

    source.start()
    source.control.reset_counts()
    assert_tree(mounted, expected)
    assert source.control.read_bytes == 0


def test_a_bare_mount_point_is_refused_and_purges_nothing(source, mount):
    expected = source.populate(DATASET)
    mounted = mount(source)
    mounted.warm()
    mounted.unmount()
    source.stop()

    done = mounted.cli("mount", source.path, mounted.path, "--cache", mounted.cache, expect=None)
    assert_refused(done, source.path, "bare mount point")

    source.start()
    source.control.reset_counts()
    mounted.start()
    assert_tree(mounted, expected)
    assert source.control.read_bytes == 0


@pytest.mark.parametrize("inner", ["", "sets/one"], ids=["mount-point", "folder-within"])
def test_never_mounts_and_reads_with_the_source_away(source, mount, passthrough, inner):
    written = source.populate({os.path.join(inner, name): size for name, size in DATASET.items()})
    expected = dict(zip(DATASET, written.values()))
    mounted = mount(source.path / inner, "--revalidate", "never")
    mounted.warm()
    mounted.unmount()
    source.stop()
    mounted.start()

    assert_tree(mounted, expected)
    assert not (mounted / "a/absent").exists()
    os.statvfs(mounted)
    assert_changes_fail(mounted)
    assert mounted.cli("refresh", mounted.path, expect=None).returncode != 0
    assert_tree(mounted, expected)
    assert not os.listdir(source.path)


def test_the_cached_part_of_a_file_is_read_with_the_source_away(source, mount, passthrough):
    source.write_sparse("shard", 256 * MIB, [0, 200 * MIB], MIB)
    mounted = mount(source, "--revalidate", "never")
    read_range(mounted / "shard", 0, 4 * KIB)
    wait_until(lambda: mounted.json("status", mounted / "shard")["cached_bytes"], "a cached part")
    mounted.unmount()
    source.stop()
    mounted.start()

    assert_contents(read_range(mounted / "shard", 0, 4 * KIB), "shard", 4 * KIB)
    assert_unreachable(read_range, mounted / "shard", 200 * MIB, 4 * KIB)
    source.start()
    far = read_range(mounted / "shard", 200 * MIB, 4 * KIB)
    assert_contents(far, "shard", 4 * KIB, offset=200 * MIB)


def test_mount_clears_a_dead_mount(source, mount):
    expected = source.populate(DATASET)
    mounted = mount(source)
    keeps_busy = os.open(mounted.warm() / "top", os.O_PATH)
    mounted.kill_daemon()
    with pytest.raises(OSError) as refusal:
        os.statvfs(mounted)
    assert refusal.value.errno in (errno.ENOTCONN, errno.ECONNABORTED)
    # The dying processes close their descriptors in any order.
    subprocess.run(["flock", "--timeout", "60", mounted.cache, "true"], check=True)
    mounted.start()
    os.close(keeps_busy)
    assert_tree(mounted, expected)
    assert len(mount_table.beneath(mounted.path)) == 1


@contextlib.contextmanager
def submount(workspace, path, owner):
    """A FUSE mount with one file, which anyone may enter. libfuse names the real uid as owner."""
    path.mkdir(parents=True)
    inner = CountingSource(path, workspace.folder("backing"))
    inner.write("file", KIB)
    os.setresuid(owner.uid, 0, 0)
    try:
        inner.start()
    finally:
        os.setresuid(0, 0, 0)
    try:
        assert f"user_id={owner.uid}" in mount_table.find(path).superblock_options
        yield inner
    finally:
        inner.stop()


def test_a_fuse_submount_of_root_is_entered(workspace, plain_source, mount):
    with submount(workspace, plain_source.path / "inner", ROOT):
        assert_contents((mount(plain_source) / "inner/file").read_bytes(), "file", KIB)


def test_a_fuse_submount_of_another_user_is_not_entered(workspace, plain_source, mount):
    mounted = mount(plain_source)
    with submount(workspace, plain_source.path / "home/inner", ALICE) as inner:
        assert "inner" in os.listdir(mounted / "home")
        with pytest.raises(PermissionError):
            (mounted / "home/inner/file").read_bytes()
        assert inner.control.dataset_calls == 0

        # The kernel announces no change of the mount table for this.
        (plain_source.path / "home").rename(plain_source.path / "moved")
        inner.path = plain_source.path / "moved/inner"
        with pytest.raises(PermissionError):
            (mounted / "moved/inner/file").read_bytes()
