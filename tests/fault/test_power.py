"""Power cuts during fills and evictions. EMBERFS_POWER_CUTS is their number on each data path.

The cache is on ext4 on a loop device, whose image the fixture serves. With the fixture stopped no
write reaches the image, so a copy of it holds what the device had been sent at one instant, and
nothing that was still in memory. Each round goes on from the copy that the last one made."""

import contextlib
import os
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import KIB, MIB, assert_same, assert_tree, mount_table, wait_until

CUTS = int(os.environ.get("EMBERFS_POWER_CUTS", "2"))
CHURN_SIZES = [5 * KIB, 70 * KIB, 300 * KIB, MIB + 1, 3 * MIB + 77] * 4


@pytest.fixture
def device(workspace):
    """Serves images, each named by the number of cuts that it has been through."""
    backing = workspace.memory_folder()
    subprocess.run(["mkfs.ext4", "-q", "-b4096", backing / "0", "40M"], check=True)
    return workspace.counting_source(backing)


def cut_power(device, cut):
    with device.stopped():
        subprocess.run(["cp", str(cut), str(cut + 1)], cwd=device.backing, check=True)


def churn(mounted, expected, chooser, stop):
    """Reads fill parts of files, and preloads force evictions."""
    while not stop.is_set():
        name = chooser.choice(list(expected))
        offset = chooser.randrange(len(expected[name]))
        with open(mounted / name, "rb", buffering=0) as file:
            assert_same(os.pread(file.fileno(), MIB, offset), expected[name][offset:][:MIB], name)
        mounted.cli("preload", mounted / chooser.choice(list(expected)), expect=None)


def cut_during_churn(mounted, device, cut, expected, chooser):
    stop = threading.Event()
    evicted_bytes = mounted.stats()["evicted_bytes"]

    def wait_for(condition, what):
        wait_until(lambda: churning.done() or condition(), what, mounted.stats)

    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn, mounted, expected, random.Random(chooser.random()), stop)
        try:
            wait_for(lambda: mounted.stats()["evicted_bytes"] > evicted_bytes, "an eviction")
            due_bytes = device.control.written_bytes + chooser.randrange(4 * MIB)
            wait_for(lambda: device.control.written_bytes >= due_bytes, "more writes")
            cut_power(device, cut)
        finally:
            stop.set()
        churning.result()


@contextlib.contextmanager
def attached(image, path):
    mount_table.attach("-o", "loop,noinit_itable", image, path)
    yield
    # The kernel lets go of the daemon's last files in the background.
    command = ["umount", "--no-mtab", path]
    wait_until(lambda: subprocess.run(command, check=False).returncode == 0, "the disk to be free")


def test_the_first_preload_in_a_new_cache_outlives_a_power_cut(workspace, source, mount, device):
    expected = source.populate({"first": 20 * KIB})
    disk = workspace.folder("disk")
    with attached(device.path / "0", disk):
        mounted = mount(source, cache=disk / "cache")
        mounted.warm()
        cut_power(device, 0)
        mounted.unmount()
    with attached(device.path / "1", disk):
        mounted.start()
        source.control.reset_counts()
        assert_tree(mounted.path, expected)
        assert source.control.read_bytes == 0
        mounted.unmount()


@pytest.mark.heavy
@pytest.mark.timeout(200 + 50 * CUTS)
def test_no_byte_is_wrong_after_a_power_cut_and_what_was_synced_is_warm(
    workspace, source, mount, device, passthrough
):
    seed = random.randrange(2**32)
    print(f"seed {seed}")
    chooser = random.Random(seed)
    churned = source.populate({f"churn/{n}": size for n, size in enumerate(CHURN_SIZES)})
    synced = {}
    (source.backing / "synced").mkdir()
    disk = workspace.folder("disk")
    for cut in range(CUTS + 1):
        with attached(device.path / str(cut), disk):
            mounted = mount(source, "--size", "10M", cache=disk / "cache")
            source.control.reset_counts()
            for name, data in synced.items():
                assert_same((mounted / name).read_bytes(), data, name)
            assert source.control.read_bytes == 0
            assert len(mounted.json("pins", mounted.path)["pins"]) == cut
            if cut % 2:  # It sees what reads would evict unread, but also hides damage from them.
                mounted.cli("verify", mounted.path, expect=None)
            assert_tree(mounted.path, churned | synced)
            # A file's removal may outlast a cut that its row's does not, but no recorded byte lies.
            assert "checksum" not in mounted.log()
            stats = mounted.stats()
            assert (stats["damaged_catalogs"], stats["policy_damaged"]) == (0, 0)
            if cut < CUTS:
                synced |= source.populate({f"synced/{cut}": 20 * KIB})
                mounted.cli("preload", mounted / f"synced/{cut}", "--pin")
                cut_during_churn(mounted, device, cut, churned, chooser)
            mounted.unmount()
        os.truncate(device.backing / str(cut), 0)
