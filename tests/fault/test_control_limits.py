"""Clients that are slow, oversized, malformed or very many cost nobody else anything."""

import contextlib
import errno
import os
import select
import socket

import pytest

from harness import assert_tree, wait_until
from harness.protocol import (
    MAX_CLIENTS,
    MAX_CLIENTS_PER_USER,
    MAX_REQUEST_BYTES,
    ask,
    connect,
    first_message,
    line,
    messages,
)

MALFORMED = {
    b"\n": errno.EBADMSG,
    b"[1]\n": errno.EBADMSG,
    b'{"version":1,"request":"stats"\n': errno.EBADMSG,
    b'{"version":1,"request":"stats","request":"pins"}\n': errno.EBADMSG,
    b'{"version":1,"request":"st\xffats"}\n': errno.EBADMSG,
    b'{"a":' * 5000 + b"1" + b"}" * 5000 + b"\n": errno.EBADMSG,
    line("status", path="/a\0b"): errno.EBADMSG,
    line("stats", version="1"): errno.EPROTONOSUPPORT,
    line("x" + "é" * 100): errno.EOPNOTSUPP,
    line("stats", colour=True): errno.EINVAL,
    line("status"): errno.EINVAL,
    line("status", path="/../a"): errno.EINVAL,
    line("status", path="/a" * 3000): errno.EINVAL,
    line("pin", path="/", lease_seconds=2**62): errno.EINVAL,
    line("policy-import", text="#" * 40_000): errno.EINVAL,
}


def served(mounted):
    """Waits, since clients that have just left count until the daemon has noticed."""
    return wait_until(lambda: ask(mounted, line("stats")).get("result"), "stats")


def socket_count(pid):
    count = 0
    for entry in os.scandir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(entry).startswith("socket:")
    return count


def connect_as(uid, mounted):
    os.seteuid(uid)
    try:
        return connect(mounted)
    finally:
        os.seteuid(0)


def test_each_malformed_request_gets_its_error(plain_source, mount):
    mounted = mount(plain_source)
    assert {sent: ask(mounted, sent)["error"]["errno"] for sent in MALFORMED} == MALFORMED


def test_the_longest_request_is_served_and_a_byte_more_is_not(plain_source, mount):
    mounted = mount(plain_source)
    longest = line("stats").rjust(MAX_REQUEST_BYTES)
    assert "result" in ask(mounted, longest)
    for extra_bytes in (1, 100 * MAX_REQUEST_BYTES):
        assert ask(mounted, b" " * extra_bytes + longest)["error"]["errno"] == errno.EMSGSIZE


def test_a_request_in_pieces_delays_nobody_and_needs_no_newline(plain_source, mount):
    mounted = mount(plain_source)
    sent = line("stats").strip()
    with connect(mounted) as client:
        client.sendall(sent[:10])
        assert "result" in ask(mounted, line("stats"))
        client.sendall(sent[10:])
        client.shutdown(socket.SHUT_WR)
        assert "result" in first_message(client, b"")


@pytest.mark.heavy
def test_a_client_that_keeps_trickling_is_dropped(plain_source, mount):
    with connect(mount(plain_source)) as client:

        def trickle():
            with contextlib.suppress(ConnectionError):
                client.send(b" ")
            return select.select([client], [], [], 0)[0]

        wait_until(trickle, "the daemon to give up")
        assert first_message(client, b"")["error"]["errno"] == errno.ETIME


def test_a_client_that_does_not_read_delays_only_itself(source, mount):
    # Their names are several times what a socket holds.
    folder = "/".join(["d" * 250] * 12)
    expected = source.populate({f"{folder}/{number}": 0 for number in range(300)})
    mounted = mount(source)
    with connect(mounted) as client:
        client.sendall(line("status", path="/", list=True))
        assert ask(mounted, line("status", path="/"))["result"]["files"] == len(expected)
        assert sum("file" in message for message in messages(client, b"")) == len(expected)


def test_a_full_house_refuses_users_but_serves_root_and_jobs(source, mount):
    expected = source.populate({"file": 5000})
    mounted = mount(source)

    def refusal_of_one_more():
        with contextlib.ExitStack() as clients:
            for number in range(MAX_CLIENTS):
                clients.enter_context(connect_as(5000 + number // MAX_CLIENTS_PER_USER, mounted))
            with connect_as(4999, mounted) as client:
                refusal = first_message(client, line("stats")).get("error")
            assert "result" in ask(mounted, line("stats"))
            assert_tree(mounted.path, expected)
            return refusal

    # Idle clients expire, so on a stalled machine a crowd may thin out before it is complete.
    assert wait_until(refusal_of_one_more, "a refusal")["errno"] == errno.EAGAIN


@pytest.mark.racing
def test_clients_that_vanish_leave_no_descriptor(plain_source, mount):
    mounted = mount(plain_source)
    worker = served(mounted)["worker_pid"]
    before = socket_count(worker)
    requests = [b"", b'{"vers', line("stats"), line("status", path="/"), line("pins")]
    for sent in requests * 100:
        with connect(mounted) as client, contextlib.suppress(ConnectionError):
            client.sendall(sent)
    served(mounted)
    wait_until(lambda: socket_count(worker) <= before, "the sockets to be closed")
