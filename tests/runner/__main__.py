"""Chooses the stages, runs them in two lanes and prints the totals."""

import argparse
import fcntl
import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import Optional

from .checkout import OUTPUT, ROOT, TOOLS
from .execution import Stage, interrupted, run_stage
from .results import Result
from .stages import STAGES

Outcome = tuple[Result, float]


def choose_stages() -> list[Stage]:
    names = [stage.name for stage in STAGES]
    plain = [stage.name for stage in STAGES if stage.plain]
    release = [stage.name for stage in STAGES if stage.release]
    parser = argparse.ArgumentParser(
        prog="tests/run",
        description=f"Installs what is missing, then runs these stages: {', '.join(plain)}.",
        epilog="Example: sudo tests/run unit clang-tidy",
    )
    parser.add_argument("--all", action="store_true", help="run all but the release stages")
    parser.add_argument("--release", action="store_true", help=f"run {', '.join(release)}")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(names))
    arguments = parser.parse_args()
    for name in arguments.stages:
        if name not in names:
            parser.exit(2, f"tests/run: there is no stage {name!r}; see --help for the list\n")
    wanted = set(arguments.stages)
    if arguments.all:
        wanted |= set(names) - set(release)
    if arguments.release:
        wanted |= set(release)
    chosen = [stage for stage in STAGES if stage.name in (wanted or plain)]
    needed = {name for stage in chosen for name in (stage.name, stage.after)}
    return [stage for stage in STAGES if stage.name in needed]


def prepare(stages: list[Stage]) -> None:
    if os.geteuid() != 0 and any(stage.needs_root for stage in stages):
        sys.exit("tests/run: the tests mount filesystems, which takes root; run this with sudo")
    OUTPUT.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(OUTPUT, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"tests/run: another run is using {OUTPUT}; wait, or set EMBERFS_TEST_OUTPUT")
    groups = sorted({group for stage in stages for group in stage.packages.split()})
    if subprocess.call([str(ROOT / "tools/install-packages"), *groups]) != 0:
        sys.exit(1)
    # Last, because the folder may hold a Python of its own.
    os.environ["PATH"] += f"{os.pathsep}{TOOLS / 'bin'}"
    os.environ["PYTHONPYCACHEPREFIX"] = str(OUTPUT / "pycache")


def run_after(stage: Stage, earlier: Optional["Future[Outcome]"]) -> Outcome:
    if earlier and earlier.result()[0].failed:
        return Result(skipped=1, notes=[f"skipped: {stage.after} failed"]), 0
    if interrupted.is_set():
        return Result(failed=1, notes=["interrupted"]), 0
    start = time.monotonic()
    return run_stage(stage), time.monotonic() - start


def run_all(stages: list[Stage]) -> Result:
    total = Result()
    failed = []
    futures: dict[str, Future[Outcome]] = {}
    with ThreadPoolExecutor(1) as wide_lane, ThreadPoolExecutor(1) as narrow_lane:
        for stage in stages:
            lane = narrow_lane if stage.one_core else wide_lane
            earlier = futures[stage.after] if stage.after else None
            futures[stage.name] = lane.submit(run_after, stage, earlier)
        names = {future: name for name, future in futures.items()}
        for future in as_completed(names):
            result, seconds = future.result()
            print(f"{names[future]:<14}{seconds:5.0f} s   {result}", flush=True)
            for note in dict.fromkeys(result.notes):
                print(textwrap.indent(note, "    "), flush=True)
            total.add(result)
            if result.failed:
                failed.append(names[future])
    if failed:
        print(f"To repeat what failed: tests/run {' '.join(failed)}")
    return total


def main() -> int:
    stages = choose_stages()
    try:
        prepare(stages)
    except OSError as error:
        sys.exit(f"tests/run: {error}; use sudo, or set EMBERFS_TEST_OUTPUT to a folder of yours")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: interrupted.set())
    start = time.monotonic()
    total = run_all(stages)
    print(f"{'total':<14}{time.monotonic() - start:5.0f} s   logs are in {OUTPUT}")
    print(total)
    return 1 if total.failed else 0


sys.exit(main())
