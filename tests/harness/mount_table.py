"""The kernel's list of mounts, which can be read without touching a mount that may hang."""

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

MNT_DETACH = 2
FUSE_CONNECTIONS = Path("/run/fusectl")


class Entry(NamedTuple):
    path: Path
    device_minor: int
    kind: str
    options: list
    superblock_options: list


def _parse(line):
    head, tail = (part.split(b" ") for part in line.split(b" - ", 1))
    path = re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), head[4])
    options = (os.fsdecode(text).split(",") for text in (head[5], tail[2]))
    return Entry(Path(os.fsdecode(path)), int(head[2].split(b":")[1]), tail[0].decode(), *options)


def beneath(folder):
    """Mounts on the folder or inside it, oldest first."""
    lines = Path("/proc/thread-self/mountinfo").read_bytes().split(b"\n")[:-1]
    return [entry for entry in map(_parse, lines) if entry.path.is_relative_to(folder)]


def find(path):
    """The topmost mount on this path, or None."""
    return next((entry for entry in reversed(beneath(path)) if entry.path == path), None)


def attach(*arguments):
    subprocess.run(["mount", "--no-mtab", *arguments], check=True)


def detach(path):
    if ctypes.CDLL(None, use_errno=True).umount2(os.fsencode(path), MNT_DETACH) != 0:
        raise OSError(ctypes.get_errno(), "cannot unmount", str(path))


def abort_beneath(folder):
    """Fails every call, present and future, on the FUSE mounts in the folder."""
    for entry in beneath(folder):
        if entry.kind.split(".")[0] == "fuse":
            if not find(FUSE_CONNECTIONS):
                FUSE_CONNECTIONS.mkdir(exist_ok=True)
                attach("-t", "fusectl", "fusectl", FUSE_CONNECTIONS)
            with contextlib.suppress(FileNotFoundError):
                (FUSE_CONNECTIONS / str(entry.device_minor) / "abort").write_text("1")


def can_make(kind):
    """Whether a filesystem of this kind can be made and mounted here."""
    return kind in Path("/proc/filesystems").read_text().split() and shutil.which(f"mkfs.{kind}")
