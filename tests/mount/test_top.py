"""`top`, on a pseudo-terminal and in a pipe."""

import contextlib
import fcntl
import json
import os
import re
import signal
import subprocess
import termios

import pytest

from harness import KIB, Crowd, assert_refused, emberfs, read_direct, wait_until
from harness.product import program

HOME = "\x1b[H"
RESTORE = "\x1b[?25h\x1b[?1049l"
ODD_NAME = "données\x1b]0;x\x07"


class Top:
    """The command, with a terminal of its own."""

    def __init__(self, mounted, *options, locale="C.UTF-8"):
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.modes = termios.tcgetattr(self.slave)
        self.received = b""
        self.resize(24, 80)
        self.process = subprocess.Popen(
            [program(), "top", mounted.path, "--interval", "0.1", *options],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env={**os.environ, "TERM": "xterm", "LC_ALL": locale},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # noqa: PLW1509
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def output(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.received += os.read(self.master, 64 * KIB)
        return self.received.decode(errors="replace")

    def picture(self):
        """The last whole one, without the sequences that the view is known to use."""
        pictures = self.output().split(HOME)[1:-1] or [""]
        return re.sub(r"\x1b\[(K|J|1?m)|\r", "", pictures[-1])

    def wait_for(self, pattern):
        def shown():
            picture = self.picture()
            return picture if re.search(pattern, picture) else None

        return wait_until(shown, pattern, self.picture)

    def assert_ends(self, codes=(0,)):
        def ended():
            return RESTORE in self.output() and self.process.poll() is not None

        wait_until(ended, "top to end", self.output)
        assert self.process.returncode in codes
        assert termios.tcgetattr(self.slave) == self.modes


@pytest.fixture
def mounted(source, mount):
    source.populate({"busy/file": 64 * KIB, f"{ODD_NAME}/file": 1})
    made = mount(source, "--size", "64M")
    made.warm("busy")
    read_direct(made / ODD_NAME / "file")
    return made


def read_busy(mounted):
    read_direct(mounted / "busy/file")
    return True


@pytest.mark.parametrize(
    ("locale", "full", "empty", "name"),
    [("C.UTF-8", "█", "░", "/données"), ("C", "#", ".", r"/donn\xc3\xa9es")],
)
def test_the_view_shows_hits_fill_and_escaped_names(mounted, locale, full, empty, name):
    with Top(mounted, locale=locale) as top:
        hits = rf"Hit ratio .*{full}"
        wait_until(lambda: read_busy(mounted) and re.search(hits, top.picture()), hits, top.picture)
        picture = top.wait_for("/busy")
        assert re.search(rf"Used .*{re.escape(empty * 5)} .* of 64(\.0)? MiB", picture)
        assert name + r"\x1b]0;x\x07" in picture
        assert "\x1b" not in picture
        assert picture.isascii() == (locale == "C")


def test_the_view_fits_after_a_resize_and_outlasts_a_worker(mounted):
    with Top(mounted) as top:
        top.wait_for("DATASET")
        for rows, columns in ((5, 30), (1, 1), (12, 50)):
            top.resize(rows, columns)

            def fits(rows=rows, columns=columns):
                lines = top.picture().split("\n")
                return len(lines) <= rows and max(map(len, lines)) == columns

            wait_until(fits, f"a picture of {rows} by {columns}", top.picture)
        top.resize(30, 120)
        mounted.kill_worker()
        top.wait_for("1 worker restarts")


@pytest.mark.parametrize("key", [b"q", b"\x03"])
def test_a_key_quits_and_restores_the_terminal_while_the_daemon_is_silent(mounted, key):
    worker = mounted.stats()["worker_pid"]
    with Top(mounted) as top:
        top.wait_for("DATASET")
        assert termios.tcgetattr(top.slave) != top.modes
        os.kill(worker, signal.SIGSTOP)
        try:
            os.write(top.master, key)
            top.assert_ends()
        finally:
            os.kill(worker, signal.SIGCONT)


def test_an_unmount_ends_the_view_with_a_line_that_stays(mounted):
    with Top(mounted) as top:
        top.wait_for("DATASET")
        mounted.unmount()
        top.assert_ends((1, 4))  # 1 if the unmount cuts a request short
        wait_until(lambda: "emberfs: " in top.output().split(RESTORE)[1], "the reason", top.output)


def test_a_pipe_gets_one_plain_line_for_each_interval(mounted):
    output = mounted.cli("top", mounted.path, "--interval", "0.1s", "--count", "2").stdout
    heading, *lines = output.splitlines()
    assert heading.split()[:2] == ["TIME", "HITS"]
    assert len(lines) == 2
    assert all(re.fullmatch(r"\d\d:\d\d:\d\d +- +0 B +0 B +0 .*% +-, -", line) for line in lines)


def test_json_gives_the_rates_of_the_interval_and_the_busiest_first(mounted):
    def busy_report():
        done = mounted.cli("top", mounted.path, "--json", "--interval", "0.1", "--count", "1")
        report = json.loads(done.stdout)
        return report if report["hit_ratio"] and report["datasets"][0]["hit_ratio"] else None

    with Crowd(1, lambda *_: read_busy(mounted)):
        report = wait_until(busy_report, "an interval with reads")
    assert report["hit_ratio"] == 1 > report["stats"]["hit_ratio"]
    assert report["hit_bytes_per_second"] > report["miss_bytes_per_second"] == 0
    busy, idle = report["datasets"]
    assert (busy["name"], busy["hit_ratio"]) == ("/busy", 1)
    assert (idle["read_bytes"], idle["miss_bytes_per_second"]) == (1, 0)


@pytest.mark.parametrize("option", ["--interval=0", "--interval=soon", "--count=0", "--count=-1"])
def test_a_bad_interval_or_count_is_refused(option):
    assert_refused(emberfs("top", option, expect=2), option.split("=")[0], "give")
