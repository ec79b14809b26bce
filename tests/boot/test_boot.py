"""One boot of the guest with systemd as process 1, from the installed files to the power-off.

The guest runs `scenario`, which leaves what it saw in files. These tests read those.
"""

import subprocess
from pathlib import Path

import pytest

from guest import kernel, machine, nfs
from harness.isolation import build_folder

LIMIT_SECONDS = 900
SCENARIO = "/checkout/tests/boot/scenario"
UNITS = "etc/systemd/system"
# Nothing but what emberfs requires mounts the export and the cache's disk.
FSTAB = f"""\
127.0.0.1:{nfs.EXPORT} /srv/nfs nfs noauto,vers=3,nolock,hard 0 0
/tmp/disk /nvme none noauto,bind 0 0
/srv/nfs/fstab /mnt/fstab emberfs defaults,_netdev,noatime,cache=/nvme/fstab 0 0
/srv/nfs/lazy /mnt/lazy emberfs _netdev,x-systemd.automount,cache=/nvme/lazy 0 0
"""
FILES = {
    "etc/fstab": FSTAB,
    "etc/emberfs/unit.conf": (
        "[mount]\nsource = /srv/nfs/unit\nmountpoint = /mnt/unit\ncache = /nvme/unit\nsize = 100M\n"
    ),
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\nautomount: files\n",
    "etc/auto.master": "/auto /etc/auto.data\n",
    "etc/auto.data": (
        "raw -fstype=bind :/srv/nfs/autofs\ndata -fstype=emberfs,cache=/nvme/autofs :/auto/raw\n"
    ),
    f"{UNITS}/scenario.service": f"""\
[Unit]
Wants=witness.service
After=emberfs@unit.service remote-fs.target witness.service
[Service]
ExecStart={SCENARIO} run
StandardOutput=journal+console
""",
    # Its stop comes after that of emberfs, and before that of the mounts beneath.
    f"{UNITS}/witness.service": f"""\
[Unit]
DefaultDependencies=no
Conflicts=shutdown.target
Before=shutdown.target emberfs@unit.service mnt-fstab.mount
After=srv-nfs.mount nvme.mount shared.mount checkout.mount tmp.mount usr-local.mount
After=systemd-journald.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStop={SCENARIO} witness
StandardOutput=journal+console
""",
    # A job that the shutdown does not stop before emberfs.
    f"{UNITS}/stubborn.service": f"""\
[Unit]
DefaultDependencies=no
[Service]
ExecStart={SCENARIO} stubborn
""",
}

pytestmark = pytest.mark.timeout(LIMIT_SECONDS + 120)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """seen(name) is the output of that step, which must have ended well."""
    if not kernel.PACKAGE.exists():
        pytest.skip("there is no guest kernel; tools/install-packages guest fetches it")
    shared = tmp_path_factory.mktemp("shared")
    install = ["meson", "install", "--quiet", "--no-rebuild", "--destdir", shared / "installed"]
    subprocess.run([*install, "-C", build_folder()], check=True)
    script = f"set -e\n{nfs.START_SERVER}\nexec {SCENARIO} boot"
    machine.boot(script, shared, LIMIT_SECONDS, [*nfs.MODULES, "autofs4"], FILES)

    def read(name):
        output = Path(shared, name).read_text()
        assert Path(shared, f"{name}.status").read_text() == "0\n", output
        return output

    return read


def properties(text):
    return dict(line.split("=", 1) for line in text.splitlines())


@pytest.mark.parametrize("name", ["unit", "fstab"])
def test_it_is_mounted_over_nfs_at_boot(seen, name):
    assert seen(f"{name}-type") == "fuse.emberfs\n"
    assert {"srv-nfs.mount", "nvme.mount"} <= set(seen(f"{name}-requires").split())
    seen(f"{name}-read")
    assert seen("source-type") == "nfs\n"


@pytest.mark.parametrize("name", ["lazy", "autofs"])
def test_an_automounter_mounts_it(seen, name):
    seen(f"{name}-read")
    assert seen(f"{name}-type") == "fuse.emberfs\n"


def test_reloads_and_a_killed_worker_give_readers_no_error(seen):
    seen("reload")
    seen("readers")
    assert seen("figures") == f"{200 << 20} 1 1\n"
    assert properties(seen("unit-after-reloads")) == {"ActiveState": "active", "NRestarts": "0"}


def test_a_bad_reload_fails_and_the_journal_names_the_line(seen):
    seen("bad-reload")
    assert "unit.conf.d/size.conf:2" in seen("journal")


def test_the_journal_has_priorities_and_no_doubled_name(seen):
    assert "serving /srv/nfs/unit on /mnt/unit" in seen("journal").splitlines()
    assert "emberfs: " not in seen("journal")
    assert "was killed by signal 9" in seen("warnings")
    assert "serving" not in seen("warnings")
    assert "serving /srv/nfs/fstab on /mnt/fstab" in seen("syslog").splitlines()


def test_the_watchdog_is_fed(seen):
    seen("watchdog")


@pytest.mark.parametrize("name", ["unit", "fstab"])
def test_shutdown_with_readers_and_a_dead_server_leaves_a_synced_cache(seen, name):
    seen("stubborn-waits")
    seen(f"{name}-unlocked")
    seen(f"{name}-warm")
    assert "leaving /mnt/unit" in seen("last-journal")
    assert "timed out" not in seen("last-journal")
    assert "Failed" not in seen("last-journal")
