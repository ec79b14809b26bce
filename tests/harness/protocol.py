"""A mount's control socket, spoken to directly."""

import contextlib
import json
import socket

from . import mount_table

MAX_REQUEST_BYTES = 65536
MAX_CLIENTS = 256
MAX_CLIENTS_PER_USER = 32
MAX_JOBS_PER_USER = 16


def connect(mounted):
    client = socket.socket(socket.AF_UNIX)
    client.connect(f"/run/emberfs/0-{mount_table.find(mounted.path).device_minor}.sock")
    return client


def line(request, **fields):
    return json.dumps({"version": 1, "request": request, **fields}).encode() + b"\n"


def messages(client, sent):
    """The replies, until the daemon hangs up. It may refuse a request before it has all of it."""
    with contextlib.suppress(ConnectionError):
        client.sendall(sent)
    with contextlib.suppress(ConnectionError), client.makefile("rb") as replies:
        yield from map(json.loads, replies)


def first_message(client, sent):
    return next(messages(client, sent))


def ask(mounted, sent):
    """The message that holds the result or the error, or {} if none came."""
    with connect(mounted) as client:
        ends = (each for each in messages(client, sent) if each.keys() & {"result", "error"})
        return next(ends, {})
