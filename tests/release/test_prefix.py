"""An installation from source."""

import pytest

from release import job

pytestmark = pytest.mark.timeout(1800)

PROGRAM = "/opt/emberfs/bin/emberfs"


def test_a_prefix_runs_the_main_job_without_its_clone(root, url):
    root.clone(url)
    root.run("""
        cd emberfs
        sudo tools/install-packages build
        meson setup build --prefix /opt/emberfs
        ninja -C build >/dev/null
        sudo meson install -C build
    """)
    job.make_dataset(root)
    root.run(f"sudo {PROGRAM} mount /srv/data /mnt/data --cache /nvme/emberfs")
    with job.reader(root):
        root.run("sudo touch -d @0 /opt/emberfs/bin/* && sudo meson install -C emberfs/build")
        root.run(f"sudo rm -r emberfs && sudo {PROGRAM} upgrade /mnt/data")
    assert job.stats(root, PROGRAM)["upgrades"] == 1

    root.run(f"sudo {PROGRAM} unmount /mnt/data")
    root.run(f"sudo {PROGRAM} mount /srv/data /mnt/data --cache /nvme/another")
    job.assert_serves_from_the_cache(root, PROGRAM)
    root.run(f"sudo {PROGRAM} unmount /mnt/data")
