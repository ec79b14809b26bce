"""Each kind of change reaches the source, and shows in the mount at once."""

import mmap
import os
import shutil
import subprocess

import pytest

from harness import KIB, MIB, assert_contents, assert_same, contents, in_parallel, read_mapped
from harness.changes import (
    ALL_CHANGES,
    MISTAKES,
    SYNCS,
    append,
    assert_same_tree,
    furnish,
    outcome,
    snapshot,
)

pytestmark = pytest.mark.usefixtures("passthrough")


def test_every_change_acts_as_on_a_plain_folder(workspace, source, mount, revalidate):
    changes = {**ALL_CHANGES, **SYNCS, **MISTAKES}
    model = workspace.folder("model")
    for name in changes:
        furnish(model / name)
        furnish(source.backing / name)
    mounted = mount(source)
    mounted.warm()

    for name, change in changes.items():
        # This also fills the kernel's caches with what is about to be wrong.
        assert_same_tree(mounted / name, model / name)
        assert outcome(change, mounted / name) == outcome(change, model / name), name
        assert_same_tree(mounted / name, model / name)
    assert_same_tree(source.backing, model)
    mounted.remount()
    assert_same_tree(mounted.path, model)


def test_a_read_only_mount_refuses_every_change(source, mount):
    furnish(source.backing / "set")
    before = snapshot(source.backing)
    folder = mount(source, "--read-only").warm("set")
    changes = {**ALL_CHANGES, "utimens": lambda at: os.utime(at / "file")}
    outcomes = {name: outcome(change, folder) for name, change in changes.items()}
    assert outcomes == dict.fromkeys(changes, "EROFS")
    assert snapshot(source.backing) == snapshot(folder.parent) == before


def test_times_are_set_to_the_nanosecond(plain_source, mount, revalidate):
    furnish(plain_source.backing / "set")
    (plain_source.backing / "set/symlink").symlink_to("other")
    mounted = mount(plain_source)
    for name in ("set/file", "set/full", "set/symlink"):
        (mounted / name).lstat()
        os.utime(mounted / name, ns=(10**18 + 1, 10**18 + 2), follow_symlinks=False)
        for status in ((mounted / name).lstat(), (plain_source.backing / name).lstat()):
            assert (status.st_atime_ns, status.st_mtime_ns) == (10**18 + 1, 10**18 + 2)


def test_mount_and_source_agree_after_each_step_of_an_open_writer(source, mount, revalidate):
    backing = source.write("file", 2 * MIB + 5)
    path = mount(source).warm("file")

    def assert_holds(expected):
        assert path.stat().st_size == len(expected)
        for data in (path.read_bytes(), read_mapped(path), backing.read_bytes()):
            assert_same(data, expected)

    assert_holds(contents("file", 2 * MIB + 5))
    new = contents("file", MIB + 9, 2)
    with open(path, "wb", buffering=0) as file:
        assert_holds(b"")
        file.write(new)
        assert_holds(new)
        file.truncate(5000)
        assert_holds(new[:5000])
        file.truncate(9000)
        assert_holds(new[:5000] + bytes(4000))
    assert_holds(new[:5000] + bytes(4000))


def test_appends_from_several_processes_and_mounts_stay_whole(source, mount, revalidate):
    def line(writer, number):
        return f"{writer} {number:03} {'x' * 700}\n".encode()

    def log(writer):
        with open(mounts[writer // 2] / "log", "ab", buffering=0) as file:
            for number in range(50):
                file.write(line(writer, number))

    backing = source.write("log", 0)
    mounts = [mount(source), mount(source)]
    in_parallel(3, log)
    written = backing.read_bytes().splitlines(keepends=True)
    assert sorted(written) == [line(writer, n) for writer in range(3) for n in range(50)]
    append(mounts[0] / "log", b"end")
    assert_same((mounts[0] / "log").read_bytes(), backing.read_bytes())


def test_a_file_can_be_extended_mapped_and_written(source, mount, revalidate):
    backing = source.write("lock", 100)
    path = mount(source).warm("lock")
    expected = contents("lock", 100) + bytes(64 * KIB - 104) + b"last"
    with open(path, "r+b") as first, open(path, "r+b") as second:
        first.truncate(64 * KIB)
        with mmap.mmap(first.fileno(), 0) as writer, mmap.mmap(second.fileno(), 0) as peer:
            assert peer[-4:] == bytes(4)
            writer[-4:] = b"last"
            assert peer[-4:] == b"last"
            writer.flush()
            assert_same(backing.read_bytes(), expected)
    assert_same(path.read_bytes(), expected)


def test_a_mapping_writes_through_after_its_file_is_closed(source, mount, revalidate):
    backing = source.write("file", 8 * KIB)
    path = mount(source).warm("file")
    with open(path, "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    with mapping:
        mapping[:] = contents("file", 8 * KIB, 2)
        assert_contents(path.read_bytes(), "file", 8 * KIB, 2)
        mapping.flush()
        assert_contents(backing.read_bytes(), "file", 8 * KIB, 2)


def test_a_program_runs_as_soon_as_it_is_written(source, mount, revalidate):
    mounted = mount(source)
    program = mounted / "program"
    for model, status in (("true", 0), ("false", 1), ("true", 0)):
        shutil.copy(shutil.which(model), program)
        assert subprocess.run([program], check=False).returncode == status
        mounted.warm("program")
        assert subprocess.run([program], check=False).returncode == status
