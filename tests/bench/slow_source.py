"""The source "1 ms away": the tests' FUSE fixture, set up to behave as an untuned NFS mount.

- Every call that reaches the server waits 1 ms: lookup, getattr, open, opendir, each 32 KiB of a
  listing, read, write, fsync, and the close of a written file. Any number wait at once. Closing a
  file that was only read is free. An open always makes its trip, as close-to-open demands.
- A request carries up to 1 MiB. The link's bandwidth has no limit unless one is asked for.
- Readers get the kernel's page cache, which lasts from one open to the next, and 128 KiB of
  read-ahead, as Linux gives an NFS mount. O_DIRECT bypasses both.
- The kernel keeps names and attributes for 60 s, the longest that NFS does by default.
- The server holds its files in RAM, so it shares no disk with the cache. It does share the cores.

It differs from NFS in three ways, for the bare source and for whatever is mounted on it alike. A
listing carries no attributes, so each name's first use costs a lookup. Each write waits for its
answer, where NFS would write behind. A buffered read is fetched in pieces of the read-ahead's size,
however large it is.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.source import CountingSource

from .machine import Bench

LATENCY_SECONDS = 0.001
ATTRIBUTE_SECONDS = 60
READ_AHEAD_KIB = 128


class Site:
    """What one subject has to itself: a mount of the source, so that no other shares its page
    cache, and an empty folder and mount point on the disk."""

    def __init__(self, bench: Bench, folder: Path) -> None:
        self.source = folder / "source"
        self.local = folder / "local"
        self.mountpoint = folder / "mount"
        for path in (self.source, self.local, self.mountpoint):
            path.mkdir()
        self._fixture = CountingSource(self.source, bench.backing)

    @contextmanager
    def serving(self, read_ahead_kib: int) -> Iterator[None]:
        control = self._fixture.control
        control.kernel_cache_ns = ATTRIBUTE_SECONDS * 10**9
        control.page_cache = 1
        try:
            self._fixture.start()
            control.set_latency(LATENCY_SECONDS)
            device = self.source.stat().st_dev
            knob = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/read_ahead_kb")
            if int(knob.read_text()) != read_ahead_kib:
                knob.write_text(str(read_ahead_kib))
            yield
        finally:
            self._fixture.stop()

    def throttle(self, bytes_per_second: int) -> None:
        self._fixture.control.bytes_per_second = bytes_per_second

    def fetched_bytes(self) -> int:
        return int(self._fixture.control.read_bytes)
