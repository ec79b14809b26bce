"""mount(8), umount(8) and fstab, through the helpers."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import MIB, assert_refused, assert_tree, emberfs, mount_table
from harness.processes import daemons
from harness.product import program
from harness.waiting import LIMIT_SECONDS


@pytest.fixture(autouse=True)
def _helpers(workspace):
    """Puts them where mount looks, in this runner's mount namespace."""
    folder, sbin = workspace.folder("sbin"), Path("/sbin").resolve()
    if sbin == Path("/bin").resolve():
        pytest.skip("/sbin is /bin here, and cannot be covered")
    for helper in (program().parent / "mount").glob("*mount.*emberfs"):
        # mount is setuid, which turns on again the randomisation that a sanitizer may not bear.
        script = f'#!/bin/sh\nexec /usr/bin/setarch --addr-no-randomize {helper} "$@"\n'
        (folder / helper.name).write_text(script)
        (folder / helper.name).chmod(0o755)
    mount_table.attach("--bind", folder, sbin)
    yield
    mount_table.detach(sbin)


@pytest.fixture
def path(workspace):
    return workspace.folder("mount point")


@pytest.fixture
def cache(workspace):
    return workspace.path / "cache, with a comma"


def run(*command, expect=0):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=2 * LIMIT_SECONDS, check=False
    )
    assert done.returncode == expect, done.stderr
    return done


@pytest.fixture
def mount_t(source, path, cache):
    def mount(options="defaults", *flags, kind="emberfs", expect=0):
        options += f',cache="{cache}"'
        return run("mount", *flags, "-t", kind, "-o", options, source.path, path, expect=expect)

    return mount


def test_standard_options_and_our_own_are_taken(source, path, mount_t):
    expected = source.populate({"file": 100})
    mount_t("defaults,ro,noexec,suid,dev,noatime,nofail,_netdev,x-a=b,comment=c,size=50M", "-n")
    assert {"ro", "noexec", "nosuid", "nodev"} <= set(mount_table.find(path).options)
    assert_tree(path, expected)
    assert f'"capacity_bytes": {50 * MIB}' in emberfs("stats", path, "--json").stdout

    assert_refused(run("mount", "-o", "remount,rw", path, expect=32), "emberfs reload")
    assert "ro" in mount_table.find(path).options
    run("umount", path)


def test_umount_leaves_a_synced_and_unlocked_cache(source, path, cache, mount_t):
    expected = source.populate({"file": 2 * MIB})
    for kind in ("emberfs", "fuse.emberfs"):
        mount_t(kind=kind)
        assert_tree(path, expected)
        run("umount", path)
        run("flock", "--nonblock", cache, "true")
    assert source.control.read_bytes == 2 * MIB


def test_umount_does_not_wait_for_a_daemon_that_stays(workspace, source, path, mount_t):
    expected = source.populate({"file": 100})
    twin = workspace.folder("twin")
    mount_t()
    mount_table.attach("--bind", path, twin)
    with open(twin / "file", "rb"):
        assert run("umount", path).stderr == ""
        assert "busy" in run("umount", twin, expect=32).stderr
        assert_tree(twin, expected)
        assert run("umount", "--lazy", twin).stderr == ""
    assert not mount_table.find(twin)


def test_a_mount_waits_for_the_last_daemon_to_unlock(workspace, source, path, cache, mount_t):
    mount_t()
    old = set(daemons())
    # A stopped daemon stands for one with much to sync.
    for pid in old:
        os.kill(pid, signal.SIGSTOP)
    mount_table.detach(path)
    command = [program(), "mount", source.path, path, "--cache", cache, "--foreground"]
    daemon = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    with daemon.stderr as log:
        first = log.readline()
        for pid in old:
            os.kill(pid, signal.SIGCONT)
        assert "waiting for another daemon" in first
        assert any("serving" in line for line in log)
        run("umount", path)
    assert daemon.wait(LIMIT_SECONDS) == 0


@pytest.mark.parametrize("named_in", ["fstab", "configuration"])
def test_mount_all_twice_mounts_once(workspace, source, path, cache, named_in):
    expected = source.populate({"file": 100})
    configuration, fstab = workspace.path / "data.conf", workspace.path / "fstab"
    configuration.write_text(f"[mount]\nsource={source.path}\ncache={cache}\nread-only=yes\n")
    first = source.path if named_in == "fstab" else "none"
    second = str(path).replace(" ", r"\040")
    fstab.write_text(f"{first} {second} emberfs defaults,config={configuration} 0 0\n")
    for _ in range(2):
        run("mount", "--all", "--fstab", fstab)
    (entry,) = mount_table.beneath(path)
    assert "ro" in entry.options
    assert_tree(path, expected)
    run("umount", path)


def test_what_is_wrong_is_named_and_nothing_is_mounted(workspace, path, cache, mount_t):
    assert_refused(mount_t("szie=1G", expect=1), "szie", "did you mean size")
    assert_refused(mount_t("size=lots", "--fake", expect=1), "lots")
    assert_refused(mount_t("size", expect=1), "size=SIZE")
    assert_refused(mount_t("foreground", expect=1), "foreground")
    absent = workspace.path / "absent"
    done = run("mount", "-t", "emberfs", "-o", f'cache="{cache}"', absent, path, expect=32)
    assert_refused(done, absent)
    assert "would mount" in mount_t("szie=1G", "-s", "--fake", "--verbose").stderr
    assert not mount_table.find(path)
