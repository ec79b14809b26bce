"""Running the emberfs command."""

import functools
import os
import re
import subprocess
from pathlib import Path

from . import mount_table
from .isolation import build_folder
from .waiting import LIMIT_SECONDS

PUBLIC_BUILD = Path("/run/emberfs-build")


def program():
    """The command, by a path that every user may follow wherever the checkout lies."""
    if not PUBLIC_BUILD.exists():
        PUBLIC_BUILD.mkdir()
        mount_table.attach("--bind", build_folder(), PUBLIC_BUILD)
    return PUBLIC_BUILD / "tools/emberfs"


def identity(user):
    """The arguments with which subprocess runs a program as this user."""
    return {"user": user.uid, "group": user.gid, "extra_groups": user.groups} if user else {}


def emberfs(*arguments, user=None, expect=0, **options):
    """Runs the command to its end, and checks its exit code unless expect is None."""
    done = subprocess.run(
        [program(), *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
        **{"timeout": 2 * LIMIT_SECONDS, **identity(user), **options},
    )
    if expect not in (None, done.returncode):
        raise AssertionError(
            f"emberfs {arguments} gave {done.returncode}, not {expect}: {done.stderr}{done.stdout}"
        )
    return done


def assert_refused(done, *names):
    """The command failed with one line that holds each of these names."""
    assert done.returncode > 0, f"the exit code is {done.returncode}: {done.stderr}"
    assert len(done.stderr.splitlines()) == 1, done.stderr
    for name in names:
        assert str(name) in done.stderr, f"{name} is not in: {done.stderr}"


@functools.cache
def is_sanitized():
    return re.search(rb"__[at]san_init", program().read_bytes()) is not None


def passthrough_obstacle(cache_folder):
    """Why this machine has no passthrough, or None. The product is not asked: it may be wrong."""
    release = os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < (6, 9):
        return f"passthrough needs Linux 6.9, and this is {release}"
    kind = subprocess.check_output(["stat", "-fc%T", cache_folder], text=True).strip()
    if kind == "overlayfs":
        return "passthrough cannot use a cache on overlayfs: set TMPDIR to a folder on a disk"
    return None
