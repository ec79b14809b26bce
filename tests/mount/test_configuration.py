"""Mounting from a configuration, and `emberfs reload`."""

import json
import socket

import pytest

from harness import ALICE, MIB, NOBODY, assert_contents, assert_refused, mount_table
from harness.product import emberfs

LOGS, MODELS, ADDED = "fname={*.log} bypass", "path={/models/**} pin", "uid={5} pin"


@pytest.fixture
def file(workspace):
    return workspace.folder("etc") / "data.conf"


def configure(file, *settings, rules=()):
    lines = ["[mount]", *settings, "[rules]", *(f"rule = {rule}" for rule in rules)]
    file.write_text("\n".join(lines))


def policy(mounted, *arguments, **options):
    return mounted.cli("policy", *arguments, mounted.path, **options)


def listed(mounted):
    rules = mounted.json("policy", "list", mounted.path)["rules"]
    return [(rule["id"], rule["rule"], rule["configured"]) for rule in rules]


def revalidate_of(mounted):
    return mounted.json("policy", "explain", mounted.path)["revalidate"]


def test_a_file_alone_mounts_on_the_disks_that_are_there(workspace, plain_source, file):
    path, local = workspace.folder("mount"), workspace.folder("local")
    places = [f"source = {plain_source.path}", f"mountpoint = {path}"]
    configure(file, *places, f"cache = {local}/nvme*/emberfs", "size = 50%")
    for name in ("nvme0", "nvme1", "nvme2", "nvme3"):
        (local / name).mkdir()
    assert_refused(emberfs("mount", "--config", file, expect=1), "no writable disk", local)
    for name in ("nvme1", "nvme0"):
        mount_table.attach("-t", "tmpfs", "-o", "size=64m", "tmpfs", local / name)
    mount_table.attach("--bind", local / "nvme0", local / "nvme3")

    emberfs("mount", "--config", file)
    disks = json.loads(emberfs("stats", path, "--json").stdout)["disks"]
    assert [disk["path"] for disk in disks] == [f"{local}/nvme{n}/emberfs" for n in (0, 1)]
    assert str(file) in emberfs("reload", "--config", file).stdout
    configure(file, *places, "mountpoint = /elsewhere")
    assert_refused(emberfs("reload", "--config", file, expect=1), "mountpoint has", "new mount")
    file.write_text("rubbish")
    emberfs("unmount", "--config", file)
    assert not mount_table.find(path)


def test_another_users_mount_of_the_file_is_not_taken_for_ours(plain_source, mount, file):
    configure(file, "revalidate = 5s")
    theirs = mount(plain_source, "--config", file, user=NOBODY)
    assert_refused(emberfs("unmount", "--config", file, expect=4), "no mountpoint")
    ours = mount(plain_source, "--config", file)
    assert str(ours.path) in emberfs("reload", "--config", file).stdout
    assert str(theirs.path) in theirs.cli("reload", "--config", file).stdout


def test_config_prints_what_reads_back_the_same(file):
    configure(file, "source = '/a #b'", "size = 1536m", "scrub = 90 min", rules=[LOGS])
    keys = json.loads(emberfs("config", file, "--json").stdout)
    assert (keys["size"], keys["scrub"], keys["rule"]) == ("1536M", "90m", [LOGS])
    file.write_text(emberfs("config", file).stdout)
    assert json.loads(emberfs("config", file, "--json").stdout) == keys
    assert emberfs("config", file, "--get", "source").stdout == "/a #b\n"
    assert_refused(emberfs("config", file, "--get", "mountpoint", expect=1), "no mountpoint")


def test_a_reload_applies_under_open_files_and_the_command_line_wins(plain_source, mount, file):
    plain_source.populate({"held": MIB})
    (plain_source.path / "note").write_text("old")
    configure(file, "revalidate = never", "size = 100M")
    mounted = mount(plain_source, "--config", file, "--size", "64M")
    limit = mounted.stats()["capacity_bytes"]
    with open(mounted.warm("held"), "rb") as held, open(mounted / "out", "wb", 0) as out:
        assert not (mounted / "late").exists()
        assert (mounted / "note").stat().st_size == 3
        (plain_source.path / "late").touch()
        (plain_source.path / "note").write_text("newer")

        configure(file, "revalidate = always", "size = 32M")
        mounted.cli("reload", mounted.path)
        assert (mounted / "note").stat().st_size == 5
        assert (mounted / "late").exists()
        assert_contents(held.read(), "held", MIB)
        out.write(b"kept")
    assert (plain_source.path / "out").read_bytes() == b"kept"
    assert mounted.stats()["capacity_bytes"] == limit

    configure(file, "revalidate = 7s")
    mounted.kill_worker()
    mounted.cli("upgrade", mounted.path)
    assert revalidate_of(mounted) == "always"


def test_a_failed_reload_keeps_the_running_settings(plain_source, mount, file):
    configure(file, "revalidate = 5s", rules=[LOGS])
    mounted = mount(plain_source, "--config", file)
    worker = mounted.stats()["worker_pid"]

    def assert_stays(*reasons, user=None):
        assert_refused(mounted.cli("reload", mounted.path, expect=1, user=user), *reasons)
        assert revalidate_of(mounted) == "5s"
        assert [rule for _, rule, _ in listed(mounted)] == [LOGS]

    configure(file, "revalidate = 6s", "szie = 1G")
    assert_stays(f"{file}:3", "did you mean size?")
    configure(file, "revalidate = 6s", "read-only = yes")
    assert_stays("read-only", "new mount")
    configure(file, "revalidate = 6s")
    assert_stays("owner", user=ALICE)
    assert mounted.stats()["worker_pid"] == worker

    with socket.create_server(("127.0.0.1", 0)) as taken, open(mounted / "out", "wb", 0) as out:
        configure(file, "revalidate = 6s", f"metrics = {taken.getsockname()[1]}", rules=[MODELS])
        assert_stays("running settings stay", "cannot listen")
        out.write(b"kept")
    configure(file, "revalidate = 6s")
    mounted.cli("reload", mounted.path)
    assert revalidate_of(mounted) == "6s"


def test_configured_rules_follow_the_file_and_added_ones_stay(plain_source, mount, file):
    plain_source.populate({"models/a": MIB})
    configure(file, rules=[LOGS, MODELS])
    mounted = mount(plain_source, "--config", file)
    mounted.warm("models/a")
    assert mounted.stats()["pinned_bytes"] > 0
    policy(mounted, "add", *LOGS.split())
    assert_refused(policy(mounted, "remove", 2, expect=1), "configuration", "reload")
    assert f"{MODELS}  # configured" in policy(mounted, "list").stdout
    policy(mounted, "import", "-", input=policy(mounted, "export").stdout + ADDED)
    added = [(3, LOGS, False), (4, ADDED, False)]
    mounted.remount()
    assert listed(mounted) == [*added, (1, LOGS, True), (2, MODELS, True)]

    configure(file, rules=["uid={6} pin", LOGS])
    mounted.cli("reload", mounted.path)
    assert listed(mounted) == [*added, (5, "uid={6} pin", True), (1, LOGS, True)]
    mounted.wait_for_stats(pinned_bytes=0)

    configure(file, rules=[f"gid={{{gid}}} pin" for gid in range(255)])
    assert_refused(mounted.cli("reload", mounted.path, expect=1), "too many rules")
    mounted.options = []
    mounted.remount()
    assert listed(mounted) == added
    assert_refused(mounted.cli("reload", mounted.path, expect=1), "without --config")


def test_configured_rules_never_outvote_an_absent_disk(plain_source, mount, file):
    configure(file, rules=[LOGS])
    mounted = mount(plain_source, "--config", file)
    policy(mounted, "add", *ADDED.split())
    mounted.unmount()
    other = mount(plain_source, "--config", file)
    other.unmount()
    both = mount(plain_source, "--config", file, "--cache", mounted.cache, cache=other.cache)
    assert [rule for _, rule, _ in listed(both)] == [ADDED, LOGS]
