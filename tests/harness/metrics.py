"""Scraping a mount's metrics on loopback."""

import http.client
import itertools

from .waiting import LIMIT_SECONDS

# Each runner has its own network, and the kernel picks no port this low by itself.
_ports = itertools.count(19000)


def new_port():
    return next(_ports)


def fetch(port, path="/metrics", method="GET", host="127.0.0.1", **options):
    """The status and the text of the answer."""
    connection = http.client.HTTPConnection(host, port, timeout=LIMIT_SECONDS)
    try:
        connection.request(method, path, **options)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    finally:
        connection.close()


def try_fetch(port, path="/metrics"):
    """The text, or None unless the server is there and content."""
    try:
        status, text = fetch(port, path)
    except ConnectionError:
        return None
    return text if status == 200 else None


def scrape(port, **options):
    """The value of each series, by its name and labels as they are written."""
    status, text = fetch(port, **options)
    assert status == 200, text
    samples = [line.rsplit(" ", 1) for line in text.split("\n") if line and line[0] != "#"]
    values = {series: float(value) for series, value in samples}
    assert len(values) == len(samples), "a series is repeated"
    return values
