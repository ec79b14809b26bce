"""Unpacks the kernel that tools/install-packages downloaded, once."""

import lzma
import shutil
import subprocess
from pathlib import Path

from runner.checkout import TOOLS

FOLDER = Path(f"{TOOLS}-guest")
PACKAGE = FOLDER / "kernel.deb"
UNPACKED = FOLDER / "unpacked"
IMAGE = UNPACKED / "vmlinux"

XZ_MAGIC = b"\xfd7zXZ\0"
MODULE_FOLDERS = ("fs", "net", "lib", "crypto", "drivers/virtio", "drivers/block")


def unpack():
    # The image is made last, so it vouches for the rest.
    if IMAGE.exists():
        return
    shutil.rmtree(UNPACKED, ignore_errors=True)
    UNPACKED.mkdir()
    members = ["./boot/vmlinuz-*", "*/modules.*", *(f"*/kernel/{name}" for name in MODULE_FOLDERS)]
    script = 'set -o pipefail; dpkg-deb --fsys-tarfile "$0" | tar -x --wildcards "$@"'
    subprocess.run(["bash", "-c", script, PACKAGE, *members], cwd=UNPACKED, check=True)
    subprocess.run(["/sbin/depmod", "-b", UNPACKED, _release()], check=True)

    # An emulated processor would spend seconds on this at each boot.
    packed = (UNPACKED / f"boot/vmlinuz-{_release()}").read_bytes()
    draft = IMAGE.with_suffix(".draft")
    draft.write_bytes(lzma.LZMADecompressor().decompress(packed[packed.index(XZ_MAGIC) :]))
    draft.rename(IMAGE)


def _release():
    return next((UNPACKED / "lib/modules").iterdir()).name


def module_files(names):
    """The files of these modules and of those that they need, in the order to load them."""
    where = ["--dirname", UNPACKED, "--set-version", _release(), "--config", "/dev/null"]
    plan = subprocess.check_output(
        ["/sbin/modprobe", *where, "--show-depends", "--all", *names], text=True
    )
    loads = (line for line in plan.splitlines() if line.startswith("insmod "))
    return list(dict.fromkeys(Path(line.removeprefix("insmod ").strip()) for line in loads))
