"""Writing, where the source's own calls must be counted or steered."""

import contextlib
import errno
import os

import pytest

from harness import MIB, assert_contents, wait_until
from harness.changes import ALL_CHANGES, SIZE, SYNCS, furnish, outcome, snapshot, write_at

pytestmark = pytest.mark.usefixtures("passthrough", "revalidate")


def test_the_sources_error_is_the_callers_and_changes_nothing(source, mount):
    refusals = {
        "overwrite": "write",
        "write-mapped": "write",
        "append": "write",
        "truncate-down": "setattr",
        "punch-hole": "fallocate",
        "chmod": "setattr",
        "rename-over": "rename",
        **{name: name for name in ("create", "mknod", "mkdir", "symlink", "link", "unlink")},
        **{name: name for name in ("rmdir", "setxattr", "removexattr", "fsync", "fsyncdir")},
    }
    for name in refusals:
        furnish(source.backing / name)
    mounted = mount(source)
    mounted.warm()
    for name, call in refusals.items():
        before = snapshot(mounted / name)
        with open(mounted / name / "file", "rb") as holder:
            with source.control.failing(errno.ENOSPC, call):
                assert outcome({**ALL_CHANGES, **SYNCS}[name], mounted / name) == "ENOSPC", name
            if name == "write-mapped":
                # Those who share the mapped page saw it before the source was asked.
                wait_until(lambda: b"new" not in os.pread(holder.fileno(), SIZE, 0), "the old page")
            assert_contents(holder.read(), "file", SIZE)
        assert snapshot(mounted / name) == before, name


@pytest.mark.parametrize(("call", "error"), [("flush", errno.EDQUOT), ("fsync", errno.ENOSPC)])
def test_bytes_that_are_refused_late_are_not_served(source, mount, call, error):
    source.write("file", SIZE)
    mounted = mount(source)
    path = mounted.warm("file")
    with open(path, "rb") as early, open(path, "r+b", buffering=0) as writer:
        writer.write(b"refused" * SIZE)
        with open(path, "rb") as late:
            assert os.pread(late.fileno(), 7, 0) == b"refused"
            # As with NFS, the bytes never got past the source's client.
            source.write("file", SIZE)
            with source.control.failing(error, call), pytest.raises(OSError) as refusal:
                writer.close() if call == "flush" else os.fsync(writer.fileno())
            assert refusal.value.errno == error
            for data in (early.read(), late.read(), path.read_bytes()):
                assert_contents(data, "file", SIZE)
    mounted.remount()
    assert_contents(path.read_bytes(), "file", SIZE)


def test_rename_link_and_chmod_keep_a_file_warm(source, mount):
    def assert_warm(name):
        assert_contents((mounted / name).read_bytes(), "set/file", MIB + 5)
        assert source.control.read_bytes == 0, name

    source.write("set/file", MIB + 5)
    mounted = mount(source)
    mounted.warm()
    source.control.reset_counts()
    os.rename(mounted / "set/file", mounted / "set/renamed")
    assert_warm("set/renamed")
    os.link(mounted / "set/renamed", mounted / "set/linked")
    assert_warm("set/linked")
    os.chmod(mounted / "set/linked", 0o600)
    assert_warm("set/renamed")
    os.unlink(mounted / "set/renamed")
    assert_warm("set/linked")
    os.rename(mounted / "set", mounted / "moved")
    assert_warm("moved/linked")
    mounted.remount()
    assert_warm("moved/linked")


def test_a_rename_does_not_revive_a_copy_that_another_node_outdated(source, mount):
    before = source.write("file", SIZE).stat()
    mounted = mount(source)
    mounted.warm("file").read_bytes()
    os.utime(source.write("file", SIZE, 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    os.rename(mounted / "file", mounted / "renamed")
    assert_contents((mounted / "renamed").read_bytes(), "file", SIZE, 2)


def test_changes_stay_beneath_the_source_when_a_folder_becomes_a_symlink(workspace, source, mount):
    outside = workspace.folder("outside") / "set"
    furnish(outside)
    before = snapshot(outside)
    furnish(source.backing / "set")
    mounted = mount(source)
    with contextlib.ExitStack() as stack:
        fd = os.open(mounted.warm("set"), os.O_RDONLY)
        stack.callback(os.close, fd)
        held = workspace.path / f"/proc/self/fd/{fd}"
        snapshot(held)
        (source.backing / "set").rename(source.backing / "aside")
        (source.backing / "set").symlink_to(outside)
        for change in ALL_CHANGES.values():
            outcome(change, held)
        assert outcome(write_at, held / "late", 0, b"x", os.O_WRONLY | os.O_CREAT) != 1
    assert snapshot(outside) == before
