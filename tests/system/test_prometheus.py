"""deploy/prometheus, with a real Prometheus that scrapes two mounts."""

import contextlib
import itertools
import json
import math
import re
import shutil
import subprocess
import urllib.parse
from pathlib import Path

import pytest

from harness import KIB, wait_until
from harness.metrics import fetch, new_port, try_fetch

DEPLOY = Path(__file__).parents[2] / "deploy/prometheus"

pytestmark = pytest.mark.skipif(
    not shutil.which("prometheus"), reason="needs prometheus: run tools/install-packages system"
)


def promtool(*arguments, **options):
    subprocess.run(["promtool", *arguments], cwd=DEPLOY, encoding="utf-8", check=True, **options)


@contextlib.contextmanager
def prometheus(folder, targets):
    """Runs the example's configuration with these targets, and gives the port of its API."""
    example = (DEPLOY / "prometheus.yml").read_text().replace("15s", "1s")
    (folder / "prometheus.yml").write_text(re.sub(r"\[.*\]", json.dumps(targets), example))
    shutil.copy(DEPLOY / "alerts.yml", folder)
    port = new_port()
    command = ["prometheus", f"--web.listen-address=127.0.0.1:{port}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            wait_until(lambda: try_fetch(port, "/-/ready"), "Prometheus to start", server.poll)
            yield port
        finally:
            server.kill()


def ask(port, path, **parameters):
    status, text = fetch(port, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
    assert status == 200, f"{parameters}: {text}"
    return json.loads(text)["data"]


def numbers(port, query):
    values = [float(row["value"][1]) for row in ask(port, "query", query=query)["result"]]
    return list(filter(math.isfinite, values))


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("test", "rules", "alerts.test.yml")
    alerts = set(re.findall(r"alert: (\w+)", (DEPLOY / "alerts.yml").read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", (DEPLOY / "alerts.test.yml").read_text()))


def test_two_scraped_mounts_give_data_for_every_query_and_alert(workspace, source, mount):
    ports = [new_port(), new_port()]
    targets = [f"127.0.0.1:{port}" for port in ports]
    odd_cache = workspace.folder("local") / 'a "cache\\ \udcff'
    mounts = [
        mount(source, "--metrics", ports[0], "--metrics-datasets", "--no-passthrough"),
        mount(source, "--metrics", ports[1], cache=odd_cache),
    ]
    dashboard = (DEPLOY / "dashboard.json").read_text()
    for name, value in {"job": "emberfs", "instance": targets[0], "__rate_interval": "5m"}.items():
        dashboard = dashboard.replace(f"${name}", value)
    dashboard = json.loads(dashboard)
    waiting = [each["expr"] for panel in dashboard["panels"] for each in panel.get("targets", [])]
    assert waiting
    waiting += ['count(up{job="emberfs"} == 1) == 2', "count(emberfs_disk_used_bytes) == 2"]
    waiting += re.findall(r"emberfs_\w+(?:{.*?})?", (DEPLOY / "alerts.yml").read_text())
    names = (f"set/{number}" for number in itertools.count())

    with prometheus(workspace.folder("prometheus"), targets) as api:

        def all_have_data():
            name = next(names)
            source.write(name, 16 * KIB)
            for mounted in mounts * 2:
                (mounted / name).read_bytes()
            while waiting and numbers(api, waiting[0]):
                del waiting[0]
            return not waiting

        wait_until(all_have_data, "data for every query", lambda: waiting[0])
        choices = {}
        for variable in dashboard["templating"]["list"]:
            if found := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
                values = ask(api, f"label/{found[2]}/values", **{"match[]": found[1]})
                choices[variable["name"]] = values
        assert choices == {"job": ["emberfs"], "instance": targets}
        assert ask(api, "rules")["groups"][0]["rules"]
    for port in ports:
        promtool("check", "metrics", input=fetch(port)[1])
