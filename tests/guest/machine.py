"""Boots Debian's kernel under QEMU, with this machine's programs and no network card.

The guest's root is a tmpfs with a small /etc. /usr, /checkout and /build are the host's, read-only.
/tmp is an empty ext4 disk. /shared is a folder of the host's, and the only way to hand back a
result: QEMU's exit code says nothing of what ran.
"""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import GIB
from harness.isolation import build_folder
from runner.checkout import ROOT

from . import kernel

BASE_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "virtio_blk", "crc32c_generic", "ext4", "fuse")
HOST_FILES = ("ld.so.cache", "netconfig", "protocols", "rpc", "services", "os-release")
BASE_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost guest\n",
}
ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin",
    "LANG": "C.UTF-8",
    "EMBERFS_BUILD": "/build",
    "EMBERFS_GUEST": "1",
    "EMBERFS_ISOLATED": "1",
}
# A busy host stalls the guest at any instant, which the timer check and the watchdogs take amiss.
KERNEL_OPTIONS = (
    "console=ttyS0 quiet panic=-1 hostname=guest no_timer_check nowatchdog tsc=reliable "
    "rcupdate.rcu_cpu_stall_suppress=1 mitigations=off cryptomgr.notests init_on_alloc=0"
)


def _write_initramfs(folder, script, modules, files):
    tree = folder / "initramfs"
    for name in ("bin", "modules", "skeleton/etc"):
        (tree / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", tree / "bin")
    shutil.copy(Path(__file__).with_name("init"), tree)
    for number, path in enumerate(kernel.module_files([*BASE_MODULES, *modules])):
        shutil.copy(path, tree / f"modules/{number:03}-{path.name}")

    skeleton = tree / "skeleton"
    for name in HOST_FILES:
        shutil.copy(Path("/etc", name), skeleton / "etc")
    exports = shlex.join(f"{name}={value}" for name, value in ENVIRONMENT.items())
    start = f"#!/bin/sh\nexport {exports}\n{script}\n/bin/busybox poweroff -f\n"
    for name, text in {**BASE_FILES, **files, "start": start}.items():
        (skeleton / name).parent.mkdir(parents=True, exist_ok=True)
        (skeleton / name).write_text(text)
    subprocess.run(["chmod", "-R", "a+rX", tree], check=True)
    (skeleton / "start").chmod(0o755)

    archive = folder / "initramfs.cpio"
    command = 'find . | cpio --quiet -o -H newc -R 0:0 -O "$0"'
    subprocess.run(["sh", "-c", command, archive], cwd=tree, check=True)
    return archive


def _make_disk(folder):
    image = folder / "disk.img"
    with open(image, "wb") as file:
        file.truncate(2 * GIB)
    subprocess.run(["/sbin/mkfs.ext4", "-q", image], check=True)
    return image


def _quoted(path):
    return str(path).replace(",", ",,")


def _share(tag, path, access="readonly=on"):
    options = f"mount_tag={tag},security_model=none,multidevs=remap,{access}"
    return ["-virtfs", f"local,path={_quoted(path)},{options}"]


def boot(script, shared, limit_seconds, modules=(), files=None):
    """Runs the shell script as process 1, and returns when it ends or the guest powers off.

    The script may `exec` an init system. `files` maps paths from the guest's root to their text.
    Modules are not loaded on demand: name those needed. The console is our standard output.
    """
    kernel.unpack()
    with tempfile.TemporaryDirectory(prefix="emberfs-guest-") as name:
        folder = Path(name)
        command = [
            *("qemu-system-x86_64", "-accel", "tcg", "-m", "1536", "-nic", "none", "-no-reboot"),
            *("-nodefaults", "-display", "none", "-serial", "stdio"),
            *("-kernel", kernel.IMAGE, "-append", KERNEL_OPTIONS),
            *("-initrd", _write_initramfs(folder, script, modules, files or {})),
            *("-drive", f"file={_quoted(_make_disk(folder))},format=raw,if=virtio,cache=unsafe"),
            *_share("usr", "/usr"),
            *_share("checkout", ROOT),
            *_share("build", build_folder()),
            *_share("shared", shared, "readonly=off"),
        ]
        subprocess.run(command, stdin=subprocess.DEVNULL, timeout=limit_seconds, check=True)
