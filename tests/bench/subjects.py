"""The table of ways to reach the source's files."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from .machine import Bench, BenchError, run

# Shows the source in a folder for as long as it is entered, already cached if the flag says so.
Subject = Callable[[Bench, bool], AbstractContextManager[Path]]


@contextmanager
def _native(bench: Bench, cached: bool) -> Iterator[Path]:
    yield bench.source


@contextmanager
def _emberfs(options: str, bench: Bench, cached: bool) -> Iterator[Path]:
    emberfs = partial(run, bench.build / "tools/emberfs")
    mountpoint = Path(tempfile.mkdtemp(prefix="mount-", dir=bench.work))
    cache = Path(tempfile.mkdtemp(prefix="cache-", dir=bench.work))

    def fetched_bytes() -> int:
        return int(json.loads(emberfs("stats", mountpoint, "--json"))["source_read_bytes"])

    emberfs("mount", bench.source, mountpoint, "--cache", cache, *options.split())
    try:
        if cached:
            emberfs("preload", mountpoint)
        before = fetched_bytes()
        yield mountpoint
        if cached and fetched_bytes() != before:
            raise BenchError("a warm run read from the source; check that the dataset fits")
    finally:
        emberfs("unmount", mountpoint)
        shutil.rmtree(cache)


SUBJECTS: dict[str, Subject] = {
    "native": _native,
    "emberfs": partial(_emberfs, "--read-only --revalidate never"),
    "defaults": partial(_emberfs, ""),
    "no-passthrough": partial(_emberfs, "--read-only --revalidate never --no-passthrough"),
}
