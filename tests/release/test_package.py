"""The Debian packages: built in one fresh root, and used in others."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import wait_until
from release import job
from release.root import CHECKOUT, HOME, Root

pytestmark = pytest.mark.timeout(1800)

CONFIGURATION = "[mount]\nsource = /srv/data\nmountpoint = /mnt/data\ncache = /nvme/emberfs\n"
MOUNT = "sudo emberfs mount --config /etc/emberfs/data.conf"
INSTALL = "install --no-install-recommends"

# Makes the packages' scripts believe in a running systemd, and records what they ask of it.
RECORD_SYSTEMCTL = r"""
sudo mkdir -p /run/systemd/system
for name in systemctl deb-systemd-invoke invoke-rc.d; do
        printf '#!/bin/sh\necho "$*" >>/run/calls\n' | sudo tee /usr/local/sbin/$name >/dev/null
        sudo chmod +x /usr/local/sbin/$name
done
"""

# The same package under a later version, whose daemon can be told from the first.
REPACK = """
dpkg-deb --raw-extract emberfs.deb later
sed -i 's/^Version: .*/&+later/' later/DEBIAN/control
echo later >>later/usr/bin/emberfsd
dpkg-deb --root-owner-group -Znone --build later later.deb
"""


class Built(NamedTuple):
    folder: Path
    git_status: str

    def package(self, name):
        (path,) = self.folder.glob(f"{name}_*.deb")
        return path


@pytest.fixture(scope="module")
def built(base, url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    with Root(base) as builder:
        checkout = builder.clone(url)
        builder.run("cd emberfs && sudo tools/build-package")
        builder.apt(f"{INSTALL} libslurm-dev")
        builder.run("sudo emberfs/tools/build-package 'with slurm'")
        shutil.copytree(checkout / "build-package", folder / "without slurm")
        shutil.copytree(builder / HOME / "with slurm", folder, dirs_exist_ok=True)
        builder.run("sudo chown -R root: emberfs")
        status = subprocess.check_output(["git", "-C", checkout, "status", "--short"], text=True)
    return Built(folder, status)


@pytest.fixture
def node(root, built):
    """A root with the package installed, and a dataset that is configured but not mounted."""
    shutil.copy(built.package("emberfs"), root / HOME / "emberfs.deb")
    root.apt("update")
    root.apt(f"{INSTALL} ./emberfs.deb")
    job.make_dataset(root)
    (root / "/etc/emberfs/data.conf").write_text(CONFIGURATION)
    return root


def runs_the_installed_daemon(node):
    script = f"sudo cmp -s /proc/{job.stats(node)['worker_pid']}/exe /usr/bin/emberfsd || echo no"
    return node.run(script) == ""


def test_the_build_leaves_the_checkout_clean(built):
    assert built.git_status == ""


def test_the_plugin_is_left_out_where_there_is_no_slurm(built):
    names = {path.name.split("_")[0] for path in built.folder.glob("without slurm/*.*deb")}
    assert names == {"emberfs", "emberfs-dbgsym"}


def test_the_build_is_hardened_and_has_no_warning(built):
    log = (built.folder / "build.log").read_text()
    for flag in ("-O2", "-D_FORTIFY_SOURCE", "-fstack-protector-strong", "-z,now"):
        assert flag in log
    assert re.findall(r"^.*\bwarning: .*", log, re.M | re.I) == []


def test_lintian_finds_no_error_or_warning(built):
    packages = [built.package("emberfs"), built.package("emberfs-slurm")]
    subprocess.run(["lintian", "--fail-on=error,warning", *packages], check=True)


def test_the_package_runs_the_main_job(node, built):
    version = node.run("dpkg-query --show --showformat '${Version}' emberfs")
    assert node.run("emberfs --version").split()[-1] == version
    node.run(MOUNT)
    job.assert_serves_from_the_cache(node)
    node.run("sudo emberfs unmount /mnt/data")

    node.run("sudo mount -t emberfs /srv/data /mnt/data -o cache=/nvme/emberfs")
    node.run("emberfs status /mnt/data/images --require 100 && sudo umount /mnt/data")

    shutil.copy(built.package("emberfs-slurm"), node / HOME / "slurm.deb")
    node.apt(f"{INSTALL} ./slurm.deb")
    plugstack = (node / "/usr/share/emberfs/slurm/plugstack.conf").read_text()
    for name in (
        re.search(r"^optional (\S+)", plugstack, re.M)[1],
        "/usr/libexec/emberfs/slurm-agent",
        "/usr/lib/systemd/system/emberfs@.service",
        "/usr/lib/systemd/system-generators/emberfs-generator",
        "/usr/share/bash-completion/completions/emberfs",
        "/usr/share/man/man1/emberfs.1.gz",
        "/usr/share/man/man5/emberfs.conf.5.gz",
        "/usr/share/man/man8/emberfsd.8.gz",
    ):
        node.run(f"test -s {name}")


def test_a_job_outlives_a_reinstall_an_upgrade_and_a_purge(node):
    node.run(MOUNT)
    node.run("sudo emberfs policy add 'size>{1G}' bypass /mnt/data")
    job.assert_serves_from_the_cache(node)
    worker = job.stats(node)["worker_pid"]
    node.run(REPACK + RECORD_SYSTEMCTL)

    with job.reader(node):
        node.run("sudo dpkg --install emberfs.deb && sudo dpkg --install later.deb")
        assert job.stats(node)["worker_pid"] == worker
        node.run(f"sudo bash -c 'kill -KILL {worker}' && ls /mnt/data/images >/dev/null")
        wait_until(lambda: job.stats(node)["worker_restarts"] == 1, "a new worker")
        assert not runs_the_installed_daemon(node)
        node.run("sudo emberfs reload /mnt/data")
        assert runs_the_installed_daemon(node)
        node.run("sudo dpkg --purge emberfs && test ! -e /usr/bin/emberfsd")
    assert set(node.run("cat /run/calls").splitlines()) == {"--system daemon-reload"}

    node.run("sudo dpkg --install emberfs.deb && sudo emberfs unmount /mnt/data")
    node.run(f"{MOUNT} && emberfs status /mnt/data/images --require 100")
    assert "bypass" in node.run("sudo emberfs policy list /mnt/data")


def test_needrestart_is_told_to_leave_a_mount_alone(node):
    node.apt(f"{INSTALL} needrestart")
    verdicts = """
        our %nrconf = (verbosity => 0);
        eval do { local (@ARGV, $/) = "/etc/needrestart/needrestart.conf"; <> };
        my $rules = $nrconf{override_rc};
        print map { $rules->{$_} } grep { q(emberfs@data.service) =~ $_ } keys %$rules;
    """
    assert node.run(f"perl -e '{verdicts}'") == "0"


def test_the_container_image_has_every_library(root, built):
    recipe = (CHECKOUT / "deploy/kubernetes/Containerfile").read_text().replace("\\\n", "")
    shutil.copy(built.package("emberfs"), root / HOME / "emberfs.deb")
    root.apt("update")
    root.apt(re.search(r"apt-get (install .*?)&&", recipe)[1])
    root.run("dpkg-deb -x emberfs.deb . && usr/bin/emberfs --version && usr/bin/emberfsd --version")
