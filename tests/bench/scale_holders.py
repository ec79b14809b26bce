"""Keeps files in the kernel's inode cache, as a machine with memory to spare would.

Run as a program, it holds the paths that come on one line, separated by NULs, until its input ends.
"""

import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .machine import BenchError

MOST_FILES_A_PROCESS = 250_000
SPARE_DESCRIPTORS = 64
AT_ONCE = 4


@contextmanager
def holding(paths: list[str]) -> Iterator[None]:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    share = min(limit - SPARE_DESCRIPTORS, MOST_FILES_A_PROCESS)
    command = [sys.executable, "-B", "-m", __name__]
    with ExitStack() as stack:
        for first in range(0, len(paths), AT_ONCE * share):
            answers = []
            for start in range(first, min(first + AT_ONCE * share, len(paths)), share):
                holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                stack.enter_context(holder)
                assert holder.stdin and holder.stdout
                holder.stdin.write(os.fsencode("\0".join(paths[start : start + share]) + "\n"))
                holder.stdin.flush()
                answers.append(holder.stdout)
            if not all(answer.readline() for answer in answers):
                raise BenchError("cannot hold every file; raise fs.file-max, or lower --files")
        yield


def _hold() -> None:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    for path in sys.stdin.buffer.readline()[:-1].split(b"\0"):
        os.open(path, os.O_PATH)
    print(flush=True)
    sys.stdin.buffer.read()


if __name__ == "__main__":
    _hold()
