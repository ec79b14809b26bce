"""Workers that crash by themselves, again and again."""

import ctypes
import os
import resource
import signal
import struct

import pytest

from harness import MIB, Child, assert_contents, assert_same, wait_until
from harness.changes import append, outcome, write_at

SYMLINKAT = {"x86_64": 266, "aarch64": 36}.get(os.uname().machine)
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
TRAP, ALLOW = 0x30000, 0x7FFF0000


def without_core_dumps():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def crash_at_each_symlink():
    """Stands in for a bug: the daemon's thread that makes a symlink gets SIGSYS."""
    steps = [
        (LOAD_WORD, 0, 0, 0),
        (JUMP_IF_EQUAL, 0, 1, SYMLINKAT),
        (RETURN, 0, 0, TRAP),
        (RETURN, 0, 0, ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    without_core_dumps()
    assert ctypes.CDLL(None).prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0) == 0


def suspend(mounted):
    """The upgrade first makes durable all that is cached."""
    mounted.cli("upgrade", mounted.path)
    for _ in range(3):
        mounted.kill_worker(signal.SIGSYS)
    mounted.wait_for_stats(cache_suspended=1)


def test_a_worker_that_keeps_crashing_runs_without_the_cache(source, mount, passthrough):
    source.populate({"held": MIB, "warm": MIB, "cold": MIB})
    mounted = mount(source, preexec_fn=without_core_dumps)
    mounted.warm("warm")
    with open(mounted.warm("held"), "rb") as held:
        for _ in range(3):
            assert not mounted.stats()["cache_suspended"]
            mounted.kill_worker(signal.SIGSYS)
        assert mounted.stats()["cache_suspended"]
        assert "running without the cache" in mounted.log()
        assert "SUSPENDED" in mounted.cli("stats", mounted.path).stdout

        for name in ("warm", "cold"):
            assert_contents((mounted / name).read_bytes(), name, MIB)
        assert_contents(held.read(), "held", MIB)
        write_at(mounted / "held", 7, b"new")
        append(mounted / "held", b"more")
        assert_same(os.pread(held.fileno(), 2 * MIB, 0), (source.backing / "held").read_bytes())
        stats = mounted.stats()
        assert (stats["hit_bytes"], stats["cached_bytes"]) == (0, 0)

    mounted.cli("upgrade", mounted.path)
    assert not mounted.stats()["cache_suspended"]
    mounted.warm("cold")
    assert_same((mounted / "held").read_bytes(), (source.backing / "held").read_bytes())


def test_a_suspended_cache_stays_warm_under_readers(source, mount, revalidate):
    source.write("file", MIB)
    mounted = mount(source, preexec_fn=without_core_dumps)
    mounted.warm()
    suspend(mounted)
    assert_contents((mounted / "file").read_bytes(), "file", MIB)
    mounted.cli("upgrade", mounted.path)
    mounted.wait_until_cached()


def test_kills_do_not_suspend_the_cache(source, mount):
    mounted = mount(source)
    for _ in range(4):
        mounted.kill_worker()
    assert not mounted.stats()["cache_suspended"]


@pytest.mark.skipif(SYMLINKAT is None, reason="the number of symlinkat is not known here")
def test_only_the_request_that_crashes_every_worker_fails(source, mount):
    source.write("file", MIB)
    mounted = mount(source, preexec_fn=crash_at_each_symlink)
    mounted.expected_restarts = 4
    with source.control.hanging("read"):
        bystander = Child((mounted / "file").read_bytes)
        source.control.wait_for_waiting(1, "read")
        assert Child(outcome, (mounted / "link").symlink_to, "file").result() == "EIO"
    assert_contents(bystander.result(), "file", MIB)
    assert "has crashed 4 workers" in mounted.log()


@pytest.mark.skipif(not os.environ.get("EMBERFS_SLOW"), reason="takes 2 minutes: set EMBERFS_SLOW")
def test_a_suspended_cache_comes_back_unaided(source, mount):
    source.write("file", MIB)
    mounted = mount(source, preexec_fn=without_core_dumps)
    mounted.warm()
    suspend(mounted)
    mounted.expected_restarts += 1
    wait_until(lambda: not mounted.stats()["cache_suspended"], "the cache", limit_seconds=200)
    mounted.wait_until_cached()


def test_what_changed_while_the_cache_was_suspended_is_not_trusted_later(source, mount):
    source.populate({"changed": MIB, "removed": 1})
    mounted = mount(source, "--revalidate", "never", preexec_fn=without_core_dumps)
    mounted.warm()
    suspend(mounted)
    write_at(mounted / "changed", 7, b"new")
    (mounted / "removed").unlink()
    mounted.cli("upgrade", mounted.path)
    assert_same((mounted / "changed").read_bytes(), (source.backing / "changed").read_bytes())
    assert os.listdir(mounted) == ["changed"]
