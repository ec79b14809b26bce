"""status and preload, and how a command finds its mount."""

import json

import pytest

from harness import KIB, MIB, Child, assert_refused, assert_tree, emberfs

TREE = {"set/a/small": 10 * KIB, "set/a/empty": 0, "set/b/large": 5 * MIB + 1, "other/file": KIB}


@pytest.mark.racing
def test_after_a_preload_an_epoch_fetches_nothing(source, mount, passthrough):
    expected = source.populate(TREE)
    mounted = mount(source)
    for _ in ("cold", "again"):
        mounted.cli("preload", mounted / "set", mounted / "other/file")
        assert source.control.read_bytes == sum(TREE.values())
    assert_tree(mounted.path, expected)
    assert source.control.read_bytes == sum(TREE.values())


def test_a_preload_copies_files_in_parallel(source, mount):
    source.populate({f"{number}": KIB for number in range(16)})
    mounted = mount(source)
    with source.control.hanging("read"):
        preload = Child(mounted.warm)
        source.control.wait_for_waiting(4, "read")
    preload.result()


def test_a_preload_waits_for_a_new_file_to_settle(plain_source, mount):
    mounted = mount(plain_source)
    plain_source.write("file", KIB)
    mounted.warm()
    assert mounted.stats()["cached_files"] == 1


def test_a_preload_that_cannot_fit_exits_with_3(source, mount):
    source.write("file", 12 * MIB)
    mounted = mount(source, "--size", "4M")
    assert_refused(mounted.cli("preload", mounted / "file", expect=3), "file")


def test_status_tells_what_is_cached_and_fetches_nothing(source, mount):
    source.populate(TREE)
    mounted = mount(source)
    mounted.warm("set/a")
    assert mounted.is_cached("set/a")
    assert not mounted.is_cached("set")
    mounted.cli("status", mounted / "set", "--require", "0")
    listed = mounted.cli("status", mounted.path, "--list").stdout
    assert "set/a/small" in listed
    assert "large" not in listed
    assert source.control.read_bytes == 10 * KIB


def test_a_changed_file_no_longer_counts_as_cached_once_refreshed(source, mount):
    source.write("file", KIB)
    mounted = mount(source, "--revalidate", "never")
    mounted.warm()
    source.write("file", KIB, 2)
    mounted.cli("refresh", mounted / "file")
    assert not mounted.is_cached("file")


@pytest.mark.parametrize("command", ["status", "preload"])
def test_a_missing_path_is_named(source, mount, command):
    mounted = mount(source)
    assert_refused(mounted.cli(command, mounted / "absent", expect=1), "absent")


@pytest.mark.parametrize("command", ["stats", "status", "preload", "refresh", "unmount"])
def test_a_path_outside_any_mount_exits_with_4(workspace, command):
    assert_refused(emberfs(command, workspace.path, expect=4), workspace.path)


def test_the_mount_point_may_be_left_out_where_it_is_clear(workspace, source, mount):
    def worker_found(**options):
        return json.loads(emberfs("stats", "--json", **options).stdout)["worker_pid"]

    source.populate(TREE)
    first = mount(source)
    assert worker_found() == first.stats()["worker_pid"]
    second = mount(source)
    assert_refused(emberfs("stats", cwd=workspace.path, expect=None))
    assert worker_found(cwd=second / "set") == second.stats()["worker_pid"]
    emberfs("preload", "a", cwd=second / "set")
    assert second.is_cached("set/a")
