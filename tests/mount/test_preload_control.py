"""Detached preloads, and progress. At one byte a second, a preload rests after its first MiB."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import ALICE, BOB, KIB, MIB, Child, assert_refused, wait_until
from harness.product import program


@pytest.fixture
def mounted(source, mount):
    source.write("file", 3 * MIB)
    return mount(source)


def begin_slowly(mounted, user=None):
    done = mounted.cli("preload", mounted.path, "--rate", "1", "--detach", user=user)
    mounted.wait_for_stats(cached_bytes=MIB)
    return done.stdout.strip()


def ask(mounted, *options, **how):
    return mounted.cli("preloads", mounted.path, *options, **how)


def test_only_its_user_sees_and_cancels_a_preload_and_the_next_resumes(source, mounted):
    number = begin_slowly(mounted, ALICE)
    assert re.search(rf"{number} +running", ask(mounted, user=ALICE).stdout)
    assert number not in ask(mounted, user=BOB).stdout
    for option in ("--wait", "--cancel"):
        assert_refused(ask(mounted, option, number, user=BOB, expect=1), "no preload")
    ask(mounted, "--cancel", number, user=ALICE)
    assert_refused(ask(mounted, "--wait", number, user=ALICE, expect=1), "cancelled")
    assert mounted.json("preload", mounted.path)["fetched_bytes"] == 2 * MIB
    assert source.control.read_bytes == 3 * MIB


def test_a_preload_holds_back_while_a_job_waits_for_the_source(source, mount):
    source.populate({"wanted": KIB, **{f"set/{number}": 128 * KIB for number in range(60)}})
    mounted = mount(source)
    with source.control.hanging("read"):
        job = Child((mounted / "wanted").read_bytes)
        source.control.wait_for_waiting(1, "read")
        number = mounted.json("preload", mounted / "set", "--detach")["id"]
        # Preloads then have 2 MiB in flight, which is 16 of the files that they have opened.
        wait_until(lambda: source.control.open_files > 1 + 24, "the preload to open its files")
        source.control.wait_for_waiting(1 + 16, "read")
        assert source.control.waiting("read") == 1 + 16
    assert len(job.result()) == KIB
    ask(mounted, "--wait", number)


def test_waiting_ends_as_the_preload_did(source, mount):
    source.populate({"small": KIB, "large": 9 * MIB})
    mounted = mount(source, "--size", "8M")
    for name, code, words in [("small", 0, ""), ("large", 3, "9.0 MiB"), ("gone", 1, "no such")]:
        number = mounted.json("preload", mounted / name, "--detach")["id"]
        assert words in ask(mounted, "--wait", number, expect=code).stderr
    assert mounted.is_cached("small")


def test_a_preload_that_a_restart_lost_never_passes_for_done(mounted):
    number = begin_slowly(mounted)
    mounted.kill_worker()
    ask(mounted, "--wait", mounted.json("preload", mounted.path, "--detach")["id"])
    assert_refused(ask(mounted, "--wait", number, expect=1), "lost")


@pytest.mark.parametrize(
    ("make_ends", "pattern"),
    [
        (pty.openpty, rb"\r\x1b\[K\[#+-+\] 33.3%, 1.0 MiB of 3.0 MiB, .*B/s, .*left"),
        (os.pipe, rb"\A(preload: [ -~]+ of 3.0 MiB, [ -~]*B/s, [ -~]*left[ -~]*\n)+\Z"),
    ],
    ids=["terminal", "pipe"],
)
def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_pipe(mounted, make_ends, pattern):
    # At this rate the second MiB is due in 17 minutes.
    command = [program(), "preload", mounted.path, "--rate", "1K"]
    reading, writing = make_ends()
    shown = bytearray()

    def matches():
        if select.select([reading], [], [], 0)[0]:
            shown.extend(os.read(reading, 65536))
        return re.search(pattern, shown)

    with subprocess.Popen(command, stdout=writing, stderr=writing) as preload:
        try:
            wait_until(matches, "the progress", lambda: bytes(shown))
        finally:
            preload.terminate()
            os.close(reading)
            os.close(writing)
    wait_until(lambda: not mounted.json("preloads", mounted.path)["preloads"], "it to end")
