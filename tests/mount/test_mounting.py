"""mount and unmount: the daemon's start, its end, and what it refuses."""

import os
import stat
import subprocess

import pytest

from harness import (
    BOB,
    MIB,
    NOBODY,
    as_user,
    assert_contents,
    assert_refused,
    assert_tree,
    emberfs,
    mount_table,
    wait_until,
)
from harness.isolation import CLONE_NEWNS, unshare
from harness.processes import daemons


@pytest.fixture
def try_mount(workspace):
    """Runs a mount that daemonises. If it fails, it must leave nothing mounted."""

    def run(source_path, *options, path=None, cache=None, user=None, **rest):
        path = path or workspace.folder("mount", user)
        cache = cache or workspace.folder("local", user) / "cache"
        before = mount_table.beneath(workspace.path)
        arguments = [source_path, path, "--cache", cache, *workspace.default_options, *options]
        done = emberfs("mount", *arguments, user=user, **{"expect": None, **rest})
        if done.returncode != 0:
            assert mount_table.beneath(workspace.path) == before
        return done

    return run


def test_mount_returns_serving_and_unmount_returns_unlocked(workspace, source, try_mount):
    expected = source.populate({"file": 2 * MIB})
    path, cache = workspace.folder("mount point, with\\odd name"), workspace.path / "new/cache"
    for _ in ("cold", "warm"):
        # This reads both streams to their end, so it returns only if the daemon let go of them.
        try_mount(source.path, path=path, cache=cache, expect=0)
        assert_tree(path, expected)
        emberfs("unmount", path)
        assert not mount_table.find(path)
    assert source.control.read_bytes == 2 * MIB
    assert cache.stat().st_mode & 0o777 == 0o700


def test_relative_paths_are_taken_from_the_current_folder(workspace, source, try_mount):
    expected = source.populate({"file": 100})
    path = workspace.folder("mount")
    try_mount(source.path.name, path=f"./{path.name}/", cache="cache", cwd=workspace.path, expect=0)
    assert_tree(path, expected)
    emberfs("unmount", path.name, cwd=workspace.path)


def test_an_ordinary_user_mounts_through_fusermount(workspace, source, mount):
    source.write("file", 2 * MIB + 1)
    home = workspace.folder("home", NOBODY)
    environment = {**os.environ, "HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
    mounted = mount(source, user=NOBODY, cache=False, env=environment)
    for _ in ("cold", "warm"):
        assert_contents(as_user(NOBODY, (mounted / "file").read_bytes), "file", 2 * MIB + 1)
        mounted.wait_for_stats(cached_files=1)
        mounted.remount()
    assert source.control.read_bytes == 2 * MIB + 1
    stats = mounted.stats()
    assert stats["disks"][0]["path"].startswith(str(home))
    assert not stats["passthrough"]
    assert stats["passthrough_reason"]
    with pytest.raises(PermissionError):
        as_user(BOB, os.listdir, mounted.path)


def test_unmount_names_who_keeps_the_mount_busy(source, mount):
    mounted = mount(source)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["cat"], cwd=mounted, **pipes) as user:
        # Once it echoes, it has its own name.
        user.stdin.write(b"x")
        user.stdout.read(1)
        assert_refused(mounted.cli("unmount", mounted.path, expect=1), user.pid, "cat")
        assert os.listdir(mounted) == []
        mounted.unmount("--force")
    assert not mount_table.find(mounted.path)


def test_a_plain_umount_ends_the_daemon(source, mount):
    mounted = mount(source)
    mount_table.detach(mounted.path)
    wait_until(lambda: not daemons(), "the daemon to end", mounted.log)
    assert mounted.process.wait() == 0
    mounted.process = None


def test_a_source_that_is_missing_or_no_folder_is_refused(plain_source, try_mount):
    for path in (plain_source.path / "absent", plain_source.write("file", 1)):
        assert_refused(try_mount(path, expect=1), path)


def test_a_missing_mount_point_is_refused(workspace, plain_source, try_mount):
    path = workspace.path / "absent/deeper"
    assert_refused(try_mount(plain_source.path, path=path, expect=1), path)


def test_a_busy_mount_point_is_refused(source, mount, try_mount):
    path = mount(source).path
    assert_refused(try_mount(source.path, path=path, expect=1), path)


def test_an_unwritable_cache_is_refused(workspace, plain_source, try_mount):
    for user, folder in [
        (None, workspace.memory_folder("ro")),
        (NOBODY, workspace.folder("roots")),
    ]:
        done = try_mount(plain_source.path, cache=folder / "cache", user=user, expect=1)
        assert_refused(done, folder)


def test_a_machine_without_dev_fuse_is_told_so(plain_source, try_mount):
    def hide_devices():
        unshare(CLONE_NEWNS)
        mount_table.attach("-t", "tmpfs", "tmpfs", "/dev")
        os.mknod("/dev/null", stat.S_IFCHR | 0o666, os.makedev(1, 3))

    assert_refused(try_mount(plain_source.path, preexec_fn=hide_devices, expect=1), "/dev/fuse")


@pytest.mark.parametrize(
    "options", [["--colour"], ["--size", "lots"], ["--size"], ["--revalidate", "often"]], ids=str
)
def test_a_bad_option_is_named(plain_source, try_mount, options):
    assert_refused(try_mount(plain_source.path, *options, expect=2), options[0])


@pytest.mark.parametrize("spelling", ["direct", "symlink"])
@pytest.mark.parametrize(
    ("path", "cache"),
    [("data", "cache"), ("data/sub", "cache"), ("view", "data/cache"), ("view", "view/cache")],
)
def test_nested_folders_work_or_are_refused(
    workspace, try_mount, passthrough, path, cache, spelling
):
    top = workspace.folder("top")
    (top / "view").mkdir()
    (top / "data/sub").mkdir(parents=True)
    (top / "data/file").write_text("sample")
    (workspace.path / "symlink").symlink_to(top)
    base = top if spelling == "direct" else workspace.path / "symlink"

    done = try_mount(top / "data", path=base / path, cache=base / cache)
    if done.returncode != 0:
        assert_refused(done)
        return
    assert (top / path / "file").read_text() == "sample"
    subprocess.run(["find", top / path, "-maxdepth", "4"], check=False, capture_output=True)
    emberfs("unmount", top / path)


def test_a_cache_in_use_is_refused(source, mount, try_mount, passthrough):
    expected = source.populate({"file": MIB})
    mounted = mount(source)
    mounted.warm()
    assert_refused(try_mount(source.path, cache=mounted.cache, expect=1), mounted.cache)
    assert_tree(mounted.path, expected)
    assert source.control.read_bytes == MIB


def test_the_cache_of_another_source_is_refused(
    source, plain_source, mount, try_mount, passthrough
):
    expected = source.populate({"file": MIB})
    mounted = mount(source)
    mounted.warm()
    mounted.unmount()
    done = try_mount(plain_source.path, cache=mounted.cache, expect=1)
    assert_refused(done, mounted.cache, source.path)
    mounted.start()
    assert_tree(mounted.path, expected)
    assert source.control.read_bytes == MIB


def test_a_folder_of_other_files_is_refused_as_a_cache(workspace, source, try_mount, passthrough):
    theirs = workspace.plain_source()
    expected = theirs.populate({"thesis.tex": 100, "data/00/1": 100})
    mode = theirs.path.stat().st_mode
    assert_refused(try_mount(source.path, cache=theirs.path, expect=1), theirs.path)
    assert_tree(theirs.path, expected)
    assert theirs.path.stat().st_mode == mode
