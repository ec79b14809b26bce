"""The control socket, spoken to directly."""

import contextlib
import json
import socket

from harness import ALICE, METADATA, as_user, mount_table, wait_until

MAX_CLIENTS_PER_USER = 32
MAX_JOBS_PER_USER = 16


def connect(mounted):
    client = socket.socket(socket.AF_UNIX)
    client.connect(f"/run/emberfs/0-{mount_table.find(mounted.path).device_minor}.sock")
    return client


def line(request, **fields):
    return json.dumps({"version": 1, "request": request, **fields}).encode() + b"\n"


def first_message(client, sent):
    with contextlib.suppress(ConnectionError):
        client.sendall(sent)
    with client.makefile("rb") as replies:
        return json.loads(replies.readline())


def ask(mounted, sent):
    with connect(mounted) as client:
        return first_message(client, sent)


def test_bad_requests_are_refused_and_harm_nothing(source, mount):
    mounted = mount(source)
    assert "malformed" in ask(mounted, b"\xff\x00{\n")["error"]["message"]
    assert "too long" in ask(mounted, b"[" * 100_000)["error"]["message"]
    assert "version 1" in ask(mounted, line("stats", version=99))["error"]["message"]
    assert ask(mounted, line("stats"))["result"]["worker_restarts"] == 0


def test_one_users_idle_clients_lock_out_nobody_else(source, mount):
    mounted = mount(source)

    def crowd():
        idle = [connect(mounted) for _ in range(MAX_CLIENTS_PER_USER)]
        refusal = ask(mounted, line("stats"))
        for client in idle:
            client.close()
        return refusal

    # Idle clients expire, so on a stalled machine a crowd may thin out before it is complete.
    wait_until(lambda: "error" in as_user(ALICE, crowd), "a client too many to be refused")
    with contextlib.ExitStack() as clients:
        for _ in range(MAX_CLIENTS_PER_USER + 1):
            clients.enter_context(connect(mounted))
        assert wait_until(
            lambda: as_user(ALICE, ask, mounted, line("stats")).get("result"), "stats"
        )


def test_stats_answers_while_every_job_hangs_on_the_source(source, mount):
    mounted = mount(source)
    with source.control.hanging(*METADATA), contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(mounted)) for _ in range(MAX_JOBS_PER_USER)]
        for number, client in enumerate(clients):
            client.sendall(line("status", path=f"/{number}"))
        assert all("progress" in first_message(client, b"") for client in clients)
        assert "at work" in ask(mounted, line("status", path="/"))["error"]["message"]
        assert mounted.stats()["source_read_bytes"] == 0
    assert mounted.json("status", mounted.path)["files"] == 0
