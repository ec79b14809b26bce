"""The endpoint of --metrics."""

import contextlib
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from harness import KIB, Child, assert_refused, emberfs, mount_table, wait_until
from harness.metrics import fetch, new_port, scrape, try_fetch
from harness.waiting import LIMIT_SECONDS

MAX_CLIENTS = 32
MAX_DATASETS = 32
MANUAL = Path(__file__).parents[2] / "docs/monitoring.md"

needs_ipv6 = pytest.mark.skipif(
    not os.path.exists("/proc/net/if_inet6"), reason="this kernel has no IPv6"
)


@pytest.fixture
def port():
    return new_port()


def connect(port):
    return socket.create_connection(("127.0.0.1", port), LIMIT_SECONDS)


def is_dropped(client):
    with contextlib.suppress(ConnectionError):
        return client.recv(1) == b""
    return True


def test_the_metrics_are_those_of_the_manual_with_the_values_of_stats(source, mount, port):
    source.write("set/file", 100 * KIB)
    mounted = mount(source, "--metrics", port, "--metrics-datasets", "--no-passthrough")
    (mounted.warm("set") / "file").read_bytes()

    served = re.findall(r"^# TYPE (\w+)", fetch(port)[1], re.MULTILINE)
    assert set(served) == set(re.findall(r"`(emberfs_\w+)`", MANUAL.read_text()))
    wait_until(lambda: scrape(port)["emberfs_hit_bytes_total"] >= 100 * KIB, "the hit to count")
    values, stats = scrape(port), mounted.stats()
    assert values["emberfs_open_hits_total"] == stats["open_hits"] >= 1
    assert values["emberfs_cached_bytes"] == stats["cached_bytes"] >= 100 * KIB
    assert values[f'emberfs_disk_state{{disk="{mounted.cache}",state="ok"}}'] == 1
    assert values[f'emberfs_disk_state{{disk="{mounted.cache}",state="failed"}}'] == 0


def test_histograms_see_a_slow_source_and_outlive_a_worker(source, mount, port):
    source.write("file", KIB)
    mounted = mount(source, "--metrics", port, "--no-passthrough")
    source.control.set_latency(0.04, "open", "read")
    (mounted / "file").read_bytes()
    source.control.heal()

    def saw_slow_calls():
        values = scrape(port)
        return values["emberfs_read_duration_seconds_count"] >= 1 and all(
            values[f'emberfs_{name}_duration_seconds_bucket{{{labels}le="+Inf"}}']
            > values[f'emberfs_{name}_duration_seconds_bucket{{{labels}le="0.03"}}']
            for name, labels in [
                ("open", ""),
                ("source_call", 'kind="data",'),
                ("source_call", 'kind="metadata",'),
            ]
        )

    wait_until(saw_slow_calls, "the slow calls to show", lambda: scrape(port))
    for replace in (mounted.kill_worker, lambda: mounted.cli("upgrade", mounted.path)):
        with connect(port):
            replace()
        wait_until(lambda: try_fetch(port), "the endpoint to come back", mounted.log)
        assert saw_slow_calls()
    assert scrape(port)["emberfs_open_duration_seconds_sum"] >= 0.04
    assert scrape(port)["emberfs_worker_restarts_total"] == 1


@contextlib.contextmanager
def loopback_address(address):
    subprocess.run(["ip", "address", "add", address, "dev", "lo", "nodad"], check=True)
    try:
        yield
    finally:
        subprocess.run(["ip", "address", "del", f"{address}/128", "dev", "lo"], check=True)


@needs_ipv6
def test_a_worker_that_cannot_listen_serves_files_and_listens_later(source, mount, port):
    expected = source.write("file", KIB).read_bytes()
    with loopback_address("fd00::1"):
        mounted = mount(source, "--metrics", f"[fd00::1]:{port}")
    mounted.kill_worker()
    assert (mounted / "file").read_bytes() == expected
    assert "cannot serve metrics" in mounted.log()
    with loopback_address("fd00::1"):
        wait_until(lambda: "serving metrics" in mounted.log(), "the endpoint", mounted.log)
        assert scrape(port, host="fd00::1")["emberfs_worker_restarts_total"] == 1


@pytest.mark.parametrize("host", ["", ":", "LocalHost:"])
def test_only_loopback_is_served_by_default(plain_source, mount, port, host):
    mount(plain_source, "--metrics", f"{host}{port}")
    assert scrape(port)
    with pytest.raises(ConnectionRefusedError):
        fetch(port, host="127.0.0.2")


def test_a_busy_port_or_a_bad_address_is_refused_and_nothing_is_mounted(workspace, port):
    source, path, cache = (workspace.folder(name) for name in ("source", "mount", "cache"))
    causes = {
        port: "Address already in use",
        **dict.fromkeys(["", "0", "65536", "-1", "80x", "9" * 30, "[::1]", "localhost"], "no port"),
        **dict.fromkeys(["::1:80", "[::1:80", "http://localhost:80"], "[IPV6]:PORT"),
        "[1.2.3]:80": "this machine's addresses",
    }
    with socket.create_server(("127.0.0.1", port)):
        for value, cause in causes.items():
            arguments = [source, path, "--cache", cache, f"--metrics={value}"]
            assert_refused(emberfs("mount", *arguments, expect=None), "--metrics", value, cause)
            assert not mount_table.find(path)


def test_scrapes_are_answered_while_the_source_hangs(source, mount, port):
    source.write("set/file", KIB)
    mounted = mount(source, "--metrics", port, "--metrics-datasets")
    (mounted / "set/file").read_bytes()
    with source.control.hanging():
        reader = Child(os.path.exists, mounted / "absent")
        wait_until(lambda: not scrape(port)['emberfs_source_state{state="ok"}'], "a slow source")
    assert reader.result() is False


def test_datasets_are_named_only_on_request(source, mount, port):
    source.write("secret-project/file", KIB)
    mounted = mount(source, "--metrics", port)
    (mounted / "secret-project/file").read_bytes()
    assert "secret-project" not in fetch(port)[1]


def test_dataset_labels_are_escaped_and_few(source, mount, port):
    sizes = {os.fsdecode(b'a"b\\c\nd\xff/file'): 100 * KIB}
    sizes |= {f"set{number}/file": KIB for number in range(MAX_DATASETS + 3)}
    mounted = mount(source, "--metrics", port, "--metrics-datasets")
    for name, size in sizes.items():
        (source.backing / name).parent.mkdir()
        (source.backing / name).write_bytes(bytes(size))
        (mounted / name).read_bytes()

    series = [name for name in scrape(port) if name.startswith("emberfs_dataset_open_misses")]
    assert len(series) == MAX_DATASETS
    assert r'emberfs_dataset_open_misses_total{dataset="/a\"b\\c\nd\\xff"}' in series


def test_other_requests_are_refused(plain_source, mount, port):
    mount(plain_source, "--metrics", port)
    assert fetch(port, "/")[0] == 404
    assert fetch(port, method="DELETE")[0] in (405, 501)
    assert fetch(port, headers={"Padding": "x" * 9 * KIB})[0] in (400, 413)
    assert fetch(port, headers={"Content-Length": "1000000"})[0] == 413
    assert fetch(port, method="HEAD") == (200, "")
    assert scrape(port, path="/metrics?any=thing")


def test_idle_clients_give_way_to_a_scraper_and_all_end_in_time(plain_source, mount, port):
    mounted = mount(plain_source, "--metrics", port)
    descriptors = Path(f"/proc/{mounted.stats()['worker_pid']}/fd")
    before = len(os.listdir(descriptors))
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(port)) for _ in range(3 * MAX_CLIENTS)]
        assert scrape(port)
        assert len(os.listdir(descriptors)) < before + 2 * MAX_CLIENTS
        assert all(map(is_dropped, clients[: 2 * MAX_CLIENTS]))

        def trickle_fails():
            try:
                clients[-1].send(b"G")
            except ConnectionError:
                return True
            return False

        wait_until(trickle_fails, "a client that trickles to be dropped")
