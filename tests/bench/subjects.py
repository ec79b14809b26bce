"""The table of ways to reach the source's files. All but `native` sit on the slow source."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from harness.waiting import wait_until

from .machine import Bench, BenchError, run
from .slow_source import READ_AHEAD_KIB, Site
from .work import read_everything

# Shows the source in a folder for as long as it is entered, already cached if the flag says so.
Subject = Callable[[Bench, Site, bool], AbstractContextManager[Path]]

# Without the fast fingerprint, rclone reads each file twice.
RCLONE_OPTIONS = (
    "--vfs-cache-mode full --vfs-fast-fingerprint --dir-cache-time 24h --attr-timeout 24h"
)


@contextmanager
def new_site(bench: Bench, read_ahead_kib: int = READ_AHEAD_KIB) -> Iterator[Site]:
    folder = Path(tempfile.mkdtemp(prefix="site-", dir=bench.work))
    site = Site(bench, folder)
    with site.serving(read_ahead_kib):
        yield site
    shutil.rmtree(folder)


@contextmanager
def _staying_warm(site: Site, cached: bool) -> Iterator[None]:
    before = site.fetched_bytes()
    yield
    if cached and site.fetched_bytes() != before:
        raise BenchError("a warm run read from the source; check that the dataset fits")


@contextmanager
def _native(bench: Bench, site: Site, cached: bool) -> Iterator[Path]:
    shutil.copytree(bench.backing, site.local, dirs_exist_ok=True)
    yield site.local


@contextmanager
def _source(bench: Bench, site: Site, cached: bool) -> Iterator[Path]:
    yield site.source


@contextmanager
def _emberfs(options: str, bench: Bench, site: Site, cached: bool) -> Iterator[Path]:
    emberfs = partial(run, bench.emberfs)
    emberfs("mount", site.source, site.mountpoint, "--cache", site.local, *options.split())
    try:
        if cached:
            emberfs("preload", site.mountpoint)
        with _staying_warm(site, cached):
            yield site.mountpoint
    finally:
        emberfs("unmount", site.mountpoint)


@contextmanager
def _rclone(bench: Bench, site: Site, cached: bool) -> Iterator[Path]:
    command = ["rclone", "mount", str(site.source), str(site.mountpoint), *RCLONE_OPTIONS.split()]
    command += [f"--cache-dir={site.local}", f"--config={os.devnull}", "--quiet"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: site.mountpoint.is_mount() or process.poll(), "rclone to mount")
            if process.returncode:
                raise BenchError("rclone did not mount; mend what it reports, or use --subject")
            if cached:
                read_everything(bench, site.mountpoint)
            with _staying_warm(site, cached):
                yield site.mountpoint
        finally:
            process.terminate()


def bring_into_ram(bench: Bench, subject: str, site: Site, folder: Path) -> None:
    if subject != "rclone":
        read_everything(bench, folder)
        return
    # Each open empties the page cache of rclone's mount. That of its cache files is what lasts.
    run("find", site.local, "-type", "f", "-exec", "cksum", "{}", "+")
    run("find", folder, "-printf", "%s\n")


SUBJECTS: dict[str, Subject] = {
    "native": _native,
    "emberfs": partial(_emberfs, "--read-only --revalidate never"),
    "no-passthrough": partial(_emberfs, "--read-only --revalidate never --no-passthrough"),
    "defaults": partial(_emberfs, ""),
    "rclone": _rclone,
    "source": _source,
    "cp": _source,
}
EMBERFS_SUBJECTS = ("emberfs", "no-passthrough", "defaults")
