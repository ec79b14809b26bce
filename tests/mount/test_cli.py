"""The commands, on a live mount."""

import json
import os
import subprocess

from harness import ALICE, DATA, MIB, assert_refused, emberfs, mount_table, wait_until
from harness.product import program


def test_stats_reads_well_and_finds_the_mount_by_itself(source, mount):
    source.write("a/file", MIB)
    first, second = mount(source), mount(source)
    first.warm()
    assert "1.0 MiB, 1 whole files" in emberfs("stats", cwd=first / "a").stdout
    assert "0 B, 0 whole files" in emberfs("stats", cwd=second.path).stdout
    assert_refused(emberfs("stats", cwd="/", expect=2), "several")


def test_status_sums_trees_and_requires_a_share_of_each(source, mount):
    source.populate({"warm/file": 3000, "cold/file": 1000})
    mounted = mount(source)
    warm, cold = mounted.warm("warm"), mounted / "cold"
    report = mounted.json("status", warm, cold)
    assert (report["files"], report["cached_bytes"], report["percent"]) == (2, 3000, 75)
    assert [tree["percent"] for tree in report["paths"]] == [100, 0]
    assert_refused(emberfs("status", warm, cold, "--require", "50%", expect=3), cold)
    assert_refused(emberfs("status", mounted / "absent", expect=1), "absent", "no such file")


def test_any_name_can_be_preloaded_and_listed(source, mount):
    names = ["two\nlines", os.fsdecode(b"caf\xe9"), "caf\\xe9", "--json"]
    for name in names:
        (source.backing / name).write_bytes(b"data")
    mounted = mount(source)
    emberfs("preload", "--", *names, cwd=mounted.path)
    listed = emberfs("status", mounted.path, "--null").stdout.split("\0")[:-1]
    assert sorted(listed) == sorted(str(mounted / name) for name in names)
    assert len(emberfs("status", mounted.path, "--list").stdout.splitlines()) == len(names)
    assert len(set(mounted.json("status", mounted.path, "--list")["list"])) == len(names)


def test_symlinks_and_bound_subtrees_lead_to_the_right_tree(workspace, source, mount):
    source.populate({"a/file": 1000, "b/file": 50})
    (source.backing / "latest").symlink_to("a")
    (source.backing / "away").symlink_to(workspace.path)
    mounted = mount(source)
    (workspace.path / "link").symlink_to(mounted.path)
    assert mounted.json("preload", workspace.path / "link/latest")["bytes"] == 1000
    assert_refused(emberfs("status", mounted / "away", expect=1), "out of the mount")
    bound = workspace.folder("bound here")
    mount_table.attach("--bind", mounted / "a", bound)
    listed = emberfs("status", bound, "--list").stdout
    emberfs("unmount", bound)
    assert listed == f"{bound}/file\n"


def test_a_tree_that_cannot_fit_gives_exit_3(source, mount):
    source.write_sparse("large", 1024 * MIB, [0], 4096)
    mounted = mount(source, "--size", "32M")
    assert_refused(emberfs("preload", mounted.path, expect=3), "needs 1.0 GiB", "MiB beside")


def test_a_preload_outlives_the_worker(source, mount):
    source.write("file", MIB)
    mounted = mount(source)
    with source.control.hanging(*DATA):
        command = [program(), "preload", mounted.path, "--json"]
        preload = subprocess.Popen(command, stdout=subprocess.PIPE)
        source.control.wait_for_waiting(1, *DATA)
        worker = mounted.stats()["worker_pid"]
        mounted.expected_restarts = 1
        os.kill(worker, 9)
    output, _ = preload.communicate()
    assert preload.returncode == 0
    assert json.loads(output)["cached_bytes"] == MIB
    wait_until(lambda: mounted.stats()["worker_pid"] != worker, "a new worker")


def test_unmount_names_who_keeps_it_busy_until_forced(source, mount):
    source.write("file", 1000)
    mounted = mount(source)
    assert_refused(emberfs("unmount", mounted / "file", expect=4), "not a mount point")
    with open(mounted / "file", "rb"):
        assert_refused(emberfs("unmount", mounted.path, expect=1), f"(pid {os.getpid()})")
        mounted.unmount("--force")
    assert not mount_table.find(mounted.path)


def test_a_dead_mount_is_named_and_cleared(source, mount):
    mounted = mount(source)
    mounted.kill_daemon()
    assert_refused(emberfs("stats", mounted.path, expect=4), "emberfs unmount")
    emberfs("unmount", mounted.path)
    assert not mount_table.find(mounted.path)


def test_a_private_mount_tells_others_nothing(source, mount):
    mounted = mount(source, "--allow-other=no")
    assert_refused(emberfs("stats", mounted.path, user=ALICE, expect=1), "--allow-other")


def test_status_counts_what_the_callers_groups_may_read(plain_source, mount):
    member = ALICE._replace(groups=(41500,))
    os.chown(plain_source.write("team/file", 1000, mode=0o640), 0, 41500)
    mounted = mount(plain_source)
    assert mounted.json("status", mounted.path, user=member)["bytes"] == 1000
    assert mounted.json("status", mounted.path, user=ALICE, expect=None)["bytes"] == 0
