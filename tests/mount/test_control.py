"""The control socket, spoken to directly."""

import contextlib

from harness import ALICE, METADATA, as_user, wait_until
from harness.protocol import (
    MAX_CLIENTS_PER_USER,
    MAX_JOBS_PER_USER,
    ask,
    connect,
    first_message,
    line,
)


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
