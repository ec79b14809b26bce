"""Runs one stage's commands under its time limit, and judges them."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from .checkout import OUTPUT, ROOT
from .results import Result

EXCERPT_LINES = 120
EXCERPT_COLUMNS = 400
PROGRESS = re.compile(r"\[\d+/\d+\] |\d+ warnings? generated|bringing up nodes|\s*$")

interrupted = threading.Event()


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    good_statuses: tuple[int, ...] = (0,)
    report: Optional[Path] = None
    # Without a reader, the command counts as one test.
    read_report: Optional[Callable[[Path], Result]] = None


@dataclass(frozen=True)
class Stage:
    name: str
    commands: Callable[[], Iterable[Command]]
    packages: str  # Groups of tools/install-packages.
    timeout_s: int
    after: Optional[str] = None  # An earlier stage that must pass first.
    plain: bool = False  # Runs without --all.
    release: bool = False  # Runs only by name or with --release, never for --all.
    one_core: bool = False  # Runs beside the stages that use every core.
    needs_root: bool = False
    optional_program: Optional[str] = None  # The stage is skipped without it.


def _wait(process: "subprocess.Popen[bytes]", deadline: float) -> Optional[int]:
    """Returns the exit status, or None after ending a process that ran out of time."""
    while time.monotonic() < deadline and not interrupted.is_set():
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(0.2)
    # The first signal lets meson end the tests that it started in sessions of their own.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(5)
    return None


def _excerpt(output: str) -> list[str]:
    lines = [line[:EXCERPT_COLUMNS] for line in output.splitlines() if not PROGRESS.match(line)]
    if len(lines) <= EXCERPT_LINES:
        return lines
    half = EXCERPT_LINES // 2
    return [*lines[:half], f"[{len(lines) - 2 * half} lines left out]", *lines[-half:]]


def _run_command(command: Command, log: Path, deadline: float) -> Result:
    if command.report:
        command.report.unlink(missing_ok=True)
    with open(log, "ab", buffering=0) as output:
        start = output.tell()
        output.write(f"$ {shlex.join(command.arguments)}\n".encode())
        process = subprocess.Popen(
            command.arguments,
            cwd=ROOT,
            env={**os.environ, **command.environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    status = _wait(process, deadline)
    succeeded = status in command.good_statuses
    result = Result(passed=int(succeeded))
    if command.report and command.read_report and (succeeded or command.report.exists()):
        result = command.read_report(command.report)
    if result.failed or not succeeded:
        result.failed = max(result.failed, 1)
        text = "\n".join(_excerpt(log.read_bytes()[start:].decode(errors="replace")))
        ending = "Stopped before it finished" if status is None else f"Exit status {status}"
        result.notes.append(f"{text}\n{ending}. The whole log is {log}")
    return result


def run_stage(stage: Stage) -> Result:
    if stage.optional_program and not shutil.which(stage.optional_program):
        reason = f"{stage.optional_program} is missing; put it or micromamba on PATH"
        return Result(skipped=1, notes=[f"skipped: {reason}"])
    log = OUTPUT / f"{stage.name}.log"
    deadline = time.monotonic() + stage.timeout_s
    result = Result()
    try:
        log.unlink(missing_ok=True)
        for command in stage.commands():
            result.add(_run_command(command, log, deadline))
            if result.failed:
                break
    except Exception as error:  # A missing program or a torn report fails this stage alone.
        result.add(Result(failed=1, notes=[f"{type(error).__name__}: {error}"]))
    return result
