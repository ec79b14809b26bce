"""Runs a command in mount, pid and network namespaces of its own, so that nothing outlives it.

EMBERFS_BUILD names the build folder, and EMBERFS_RUN_SECONDS limits the whole run. Set
EMBERFS_ISOLATED where the machine itself is disposable, as a guest is.
"""

import ctypes
import fcntl
import os
import signal
import socket
import stat
import struct
import subprocess
import sys
from pathlib import Path

CLONE_NEWNS = 0x20000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def build_folder():
    return Path(os.environ.get("EMBERFS_BUILD", Path(__file__).parents[2] / "build")).resolve()


def enter(command):
    """Returns if this process is isolated. Otherwise replaces it with the isolated command."""
    if os.environ.get("EMBERFS_ISOLATED"):
        return
    if os.geteuid() != 0:
        sys.exit("These tests mount filesystems: run them as root.")
    if not build_folder().is_dir():
        sys.exit(
            f"{build_folder()} does not exist: set EMBERFS_BUILD to a build with -Dtests=true."
        )
    os.environ["EMBERFS_ISOLATED"] = "1"
    os.environ["EMBERFS_BUILD"] = str(build_folder())
    limit = ["timeout", "--foreground", "-sKILL", os.environ.get("EMBERFS_RUN_SECONDS", "3600")]
    fence = ["unshare", "-nmpf", "--mount-proc", "--kill-child"]
    os.execvp("timeout", [*limit, *fence, sys.executable, "-I", __file__, *command])


def unshare(namespaces):
    if ctypes.CDLL(None, use_errno=True).unshare(namespaces) != 0:
        raise OSError(ctypes.get_errno(), "cannot unshare")


def separate_from_siblings():
    """Gives one of several parallel runners its own mounts, /run and ports."""
    unshare(CLONE_NEWNS | CLONE_NEWNET)
    _furnish()


def _mount(*arguments):
    subprocess.run(["mount", "--no-mtab", "--no-canonicalize", *arguments], check=True)


def _furnish():
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")

    # Most distributions let everyone open /dev/fuse, but not all machines do.
    os.mknod("/run/fuse", stat.S_IFCHR, os.stat("/dev/fuse").st_rdev)
    os.chmod("/run/fuse", 0o666)
    _mount("--bind", "/run/fuse", "/dev/fuse")


def _run_as_init(command):
    os.umask(0o022)
    _furnish()
    child = os.spawnvp(os.P_NOWAIT, command[0], command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        pid, status = os.wait()
        if pid == child:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(_run_as_init(sys.argv[1:]))
