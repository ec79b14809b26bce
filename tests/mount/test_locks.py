"""flock, fcntl and OFD locks. A second mount of the source stands for another node."""

import itertools
import os
import signal
import threading

import pytest

from harness import KIB, contents, wait_until
from harness.locking import EXCLUSIVE, KINDS, SHARED, UNLOCKED, Locker, lock, obstacle

NAME = "file"
SIZE = 8 * KIB

pytestmark = pytest.mark.usefixtures("passthrough")
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def mounted(plain_source, mount):
    plain_source.write(NAME, SIZE)
    return mount(plain_source)


@every_kind
def test_one_holder_among_two_mounts_and_the_source(plain_source, mounted, mount, kind):
    folders = (mounted, mounted, mount(plain_source), plain_source.path)
    lockers = [Locker(folder / NAME, kind) for folder in folders]
    for holder, rival in itertools.permutations(lockers, 2):
        assert holder.lock()
        assert not rival.lock()
        assert not rival.lock(SHARED)
        assert holder.lock(SHARED)
        assert not rival.lock()
        assert rival.lock(SHARED)
        assert holder.lock(UNLOCKED)
        assert rival.lock(UNLOCKED)


@pytest.mark.parametrize("kind", ["fcntl", "ofd"])
def test_ranges_are_locked_split_and_reported(mounted, kind):
    holder, rival = Locker(mounted / NAME, kind), Locker(mounted / NAME, "fcntl")
    far = 2**40
    assert holder.lock(start=far, length=30)
    assert rival.call(obstacle, rival.fd) == (EXCLUSIVE, far, 30)
    assert holder.lock(UNLOCKED, start=far + 10, length=10)
    granted = [rival.lock(start=far + offset, length=1) for offset in (-1, 9, 10, 19, 20, 30)]
    assert granted == [True, False, True, True, False, True]


@every_kind
def test_only_an_fcntl_lock_is_shared_by_the_descriptors_of_a_process(mounted, kind):
    holder = Locker(mounted / NAME, kind)
    assert holder.lock()
    second = holder.call(os.open, mounted / NAME, os.O_RDWR)
    assert holder.call(lock, second, kind) == (kind == "fcntl")
    holder.call(os.close, second)
    assert Locker(mounted / NAME, kind).lock() == (kind == "fcntl")


@pytest.mark.racing
@every_kind
def test_a_hundred_waiters_get_their_turns_one_at_a_time(plain_source, mounted, mount, kind):
    folders = (mounted, mount(plain_source))
    holder = Locker(plain_source.path / NAME, kind)
    assert holder.lock()
    waiters = [Locker(folders[number % 2] / NAME, kind) for number in range(100)]
    for waiter in waiters:
        waiter.begin_waiting()

    (mounted / "other").write_text("still served")
    assert (folders[1] / "other").read_text() == "still served"
    assert not any(waiter.has_answer() for waiter in waiters)
    while waiters:
        assert holder.lock(UNLOCKED)
        (holder,) = wait_until(lambda: [each for each in waiters if each.has_answer()], "a holder")
        assert holder.answer()
        waiters.remove(holder)


@every_kind
@pytest.mark.parametrize("ending", ["close", "exit", "kill"])
def test_a_waiter_gets_the_lock_when_its_holder_ends(plain_source, mounted, kind, ending):
    holder, waiter = Locker(mounted / NAME, kind), Locker(mounted / NAME, kind)
    assert holder.lock()
    waiter.begin_waiting()
    if ending == "close":
        holder.close()
    elif ending == "exit":
        with pytest.raises(EOFError):
            holder.call(os._exit, 0)
    else:
        holder.child.kill()
    assert waiter.answer()
    assert not Locker(plain_source.path / NAME, kind).lock()


@pytest.mark.racing
@every_kind
def test_a_killed_or_interrupted_waiter_takes_no_lock(plain_source, mounted, kind):
    holder, killed, interrupted = (Locker(mounted / NAME, kind) for _ in range(3))
    assert holder.lock()
    interrupted.call(signal.signal, signal.SIGUSR1, signal.default_int_handler)
    killed.begin_waiting()
    interrupted.begin_waiting()
    killed.child.kill()
    interrupted.child.signal(signal.SIGUSR1)
    assert isinstance(interrupted.answer(), KeyboardInterrupt)

    outsider = Locker(plain_source.path / NAME, kind)
    assert not outsider.lock()
    assert holder.lock(UNLOCKED)
    assert outsider.lock(wait=True)


@every_kind
def test_a_lock_holds_while_its_file_warms(source, mount, passthrough, kind):
    source.write(NAME, SIZE)
    mounted = mount(source)
    cold = Locker(mounted / NAME, kind, os.O_RDONLY)
    assert cold.lock(SHARED)
    warm = Locker(mounted.warm(NAME), kind, os.O_RDONLY)
    assert warm.call(os.read, warm.fd, SIZE) == contents(NAME, SIZE)
    assert mounted.stats()["passthrough_opens"] == int(passthrough)

    writer = Locker(mounted / NAME, kind)
    assert not writer.lock()
    assert warm.lock(SHARED)
    cold.close()
    assert not writer.lock()
    warm.close()
    assert writer.lock(wait=True)


@every_kind
def test_a_lock_and_its_waiter_outlive_the_worker(plain_source, mounted, kind):
    holder, waiter = Locker(mounted / NAME, kind), Locker(mounted / NAME, kind)
    assert holder.lock()
    waiter.begin_waiting()
    mounted.kill_worker()
    assert not Locker(plain_source.path / NAME, kind).lock()
    assert not waiter.has_answer()
    holder.close()
    assert waiter.answer()


@pytest.mark.racing
@every_kind
def test_a_lock_is_free_as_soon_as_its_holder_has_closed(mounted, kind):
    rival = Locker(mounted / NAME, kind)
    for flags, mode in [(os.O_RDWR, EXCLUSIVE), (os.O_RDONLY, SHARED)] * 10:
        fd = os.open(mounted / NAME, flags)
        granted = lock(fd, kind, mode)
        os.close(fd)
        assert granted
        assert rival.lock()
        assert rival.lock(UNLOCKED)


def test_a_new_open_inherits_no_ofd_lock_from_a_closed_one(mounted):
    """The kernel names the owner by an address, which the next open is likely to get."""
    rival = Locker(mounted / NAME, "fcntl")
    for start in range(200):
        for offset in (0, 1):
            with open(mounted / NAME, "rb", buffering=0) as file:
                assert lock(file, "ofd", SHARED, start=start + offset, length=1)
                if offset:
                    assert rival.call(obstacle, rival.fd) == (SHARED, start + offset, 1)


def test_a_close_in_another_thread_does_not_cost_a_waiter_its_lock(source, mount):
    source.write(NAME, SIZE)
    path = mount(source) / NAME
    holder = Locker(path, "fcntl")
    assert holder.lock()
    with open(path, "r+b") as file:
        source.control.reset_counts()
        waiter = threading.Thread(target=lock, args=(file, "fcntl", EXCLUSIVE, True), daemon=True)
        waiter.start()
        wait_until(lambda: source.control.calls("setlk"), "the waiter's first try")
        os.close(os.open(path, os.O_RDWR))
        assert holder.lock(UNLOCKED)
        wait_until(lambda: not waiter.is_alive(), "the waiter to get the lock")
        assert not holder.lock()


@every_kind
@pytest.mark.parametrize("flags", [os.O_RDWR, os.O_RDONLY], ids=["writer", "reader"])
def test_a_new_holder_reads_what_the_last_one_wrote_on_another_node(source, mount, kind, flags):
    source.write(NAME, SIZE)
    reader = Locker(mount(source) / NAME, kind, flags)
    writer = Locker(mount(source) / NAME, kind)
    for version, size in enumerate((SIZE, SIZE, 2 * SIZE, KIB), 1):
        assert reader.lock(SHARED)
        assert reader.call(os.pread, reader.fd, 4 * SIZE, 0) == (source.backing / NAME).read_bytes()
        assert reader.lock(UNLOCKED)
        assert writer.lock()
        writer.call(os.pwrite, writer.fd, contents(NAME, size, version + 1), 0)
        writer.call(os.ftruncate, writer.fd, size)
        assert writer.lock(UNLOCKED)
    assert reader.lock(SHARED)
    assert reader.call(os.fstat, reader.fd).st_size == KIB


def test_an_fcntl_lock_on_a_read_only_open_ends_at_the_last_close(mounted):
    holder, rival = Locker(mounted / NAME, "fcntl", os.O_RDONLY), Locker(mounted / NAME, "fcntl")
    assert holder.lock(SHARED)
    holder.call(os.close, holder.call(os.dup, holder.fd))
    assert not rival.lock()
    holder.close()
    assert rival.lock(wait=True)


def test_a_deadlock_is_not_reported_and_ends_with_a_kill(mounted):
    first, second = Locker(mounted / NAME, "fcntl"), Locker(mounted / NAME, "fcntl")
    assert first.lock(start=0, length=1)
    assert second.lock(start=1, length=1)
    first.begin_waiting(start=1, length=1)
    second.begin_waiting(start=0, length=1)
    first.child.kill()
    assert second.answer()
