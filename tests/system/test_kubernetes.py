"""deploy/kubernetes against a real API server on loopback.

No controller or kubelet runs, so the tests make the changes that those would make.
"""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import wait_until
from runner.checkout import TOOLS

pytest.importorskip("yaml", reason="python3-yaml is not installed")
from harness.pods import MANIFESTS, manifest, pod_of

SEARCH_PATH = f"{TOOLS}/bin:{os.environ['PATH']}"
DRY_RUN = ("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-oname")
# The network namespace is the run's own, so the usual ports are free.
PORT = 6443
ETCD_CLIENTS, ETCD_PEERS = "http://127.0.0.1:2379", "http://127.0.0.1:2380"

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("kubernetes")]


class Cluster:
    def __init__(self, folder, stack):
        self.folder = folder
        self._stack = stack
        self._environment = {
            "PATH": SEARCH_PATH,
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "kubeconfig"),
            "EMBERFS_POLL_SECONDS": "0.2",
        }

    def spawn(self, *command, **variables):
        """Returns the process, and a function that gives its output so far."""
        log = self.folder / f"{secrets.token_hex(8)}.log"
        with open(log, "wb") as output:
            process = subprocess.Popen(
                command, env=self._environment | variables, stdout=output, stderr=output
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process, lambda: log.read_text(errors="replace")

    def kubectl(self, *arguments, text=None, check=True):
        done = subprocess.run(
            ["kubectl", *arguments],
            input=text,
            env=self._environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def _write_credentials(self):
        token = secrets.token_hex(16)
        (self.folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        key = ["openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1"]
        (self.folder / "key").write_bytes(subprocess.check_output(key))
        server = {"server": f"https://127.0.0.1:{PORT}", "certificate-authority": "apiserver.crt"}
        configuration = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(configuration))

    def start(self):
        self._write_credentials()
        _, etcd_log = self.spawn(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={ETCD_CLIENTS}",
            f"--advertise-client-urls={ETCD_CLIENTS}",
            f"--listen-peer-urls={ETCD_PEERS}",
            f"--initial-advertise-peer-urls={ETCD_PEERS}",
            f"--initial-cluster=default={ETCD_PEERS}",
        )
        wait_until(lambda: "ready to serve client requests" in etcd_log(), "etcd", etcd_log)
        server, log = self.spawn(
            "kube-apiserver",
            f"--etcd-servers={ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={PORT}",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={self.folder}/tokens",
            "--service-account-issuer=test",
            f"--service-account-key-file={self.folder}/key",
            f"--service-account-signing-key-file={self.folder}/key",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",
            "--allow-privileged",
        )

        def is_ready():
            assert server.poll() is None, log()
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", PORT)) != 0:
                    return False
            return self.kubectl("get", "--raw=/readyz", check=False).returncode == 0

        wait_until(is_ready, "the API server", log, limit_seconds=240)

    def create(self, kind, metadata, **fields):
        body = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
        self.kubectl("create", "--validate=false", "-f-", text=json.dumps(body))

    def field(self, path, *what):
        return self.kubectl("get", *what, f"-ojsonpath={{{path}}}").stdout

    def set_status(self, namespace, pod, **status):
        patch = json.dumps({"status": status})
        self.kubectl("patch", "pod", "-n", namespace, pod, "--subresource=status", "-p", patch)

    def add_daemon(self, node, name):
        template = manifest("daemonset")[0]["spec"]["template"]
        metadata = {**template["metadata"], "name": name, "namespace": "emberfs"}
        self.create("Pod", metadata, spec={**template["spec"], "nodeName": node})
        self.set_status("emberfs", name, conditions=[{"type": "Ready", "status": "True"}])

    def is_cordoned(self, node):
        return self.field(".spec.unschedulable", "node", node) == "true"

    def is_deleted(self, daemon):
        return bool(self.field(".metadata.deletionTimestamp", "pod", "-nemberfs", daemon))


@pytest.fixture(scope="module")
def cluster():
    for program in ("etcd", "kube-apiserver", "kubectl"):
        if not (TOOLS / "bin" / program).exists():
            pytest.skip(f"{program} is not in {TOOLS}/bin: run tools/install-packages system")
    # /run is in memory, so etcd never waits for a busy disk.
    with tempfile.TemporaryDirectory(dir="/run") as folder, contextlib.ExitStack() as stack:
        made = Cluster(Path(folder), stack)
        made.start()
        made.kubectl("create", "-f", MANIFESTS / "namespace.yaml")
        levels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        made.create("Namespace", {"name": "training", "labels": levels})
        yield made


def test_the_manifests_pass_a_strict_dry_run_and_a_misspelt_one_does_not(cluster):
    daemon = ("-f", MANIFESTS / "namespace.yaml", "-f", MANIFESTS / "daemonset.yaml")
    jobs = ("-f", MANIFESTS / "volumes.yaml", "-f", MANIFESTS / "example-job.yaml")
    passed = cluster.kubectl(*DRY_RUN, *daemon).stdout
    passed += cluster.kubectl(*DRY_RUN, "-ntraining", *jobs).stdout
    declared = [each for path in MANIFESTS.glob("*.yaml") for each in manifest(path.stem)]
    assert len(passed.split()) == len(declared) == 7

    text = (
        (MANIFESTS / "daemonset.yaml").read_text().replace("mountPropagation", "mountPropogation")
    )
    refused = cluster.kubectl(*DRY_RUN, "-f-", text=text, check=False)
    assert refused.returncode != 0
    assert "unknown field" in refused.stderr
    assert "mountPropogation" in refused.stderr


def test_a_rollout_spares_a_running_job_and_gives_back_only_a_node_that_serves(cluster):
    def start_waiting():
        rollout, log = cluster.spawn(MANIFESTS / "rollout", "node/gpu1")
        wait_until(lambda: "waiting for training/job\n" in log(), "the rollout to wait", log)
        assert cluster.is_cordoned("gpu1")
        assert not cluster.is_deleted("first")
        return rollout, log

    cluster.create("Node", {"name": "gpu1"})
    cluster.add_daemon("gpu1", "first")
    for name, node in (("job", "gpu1"), ("elsewhere", "gpu2")):
        spec = {**pod_of("example-job"), "nodeName": node}
        cluster.create("Pod", {"name": name, "namespace": "training"}, spec=spec)

    interrupted, _ = start_waiting()
    interrupted.terminate()
    interrupted.wait()
    assert not cluster.is_cordoned("gpu1")

    rollout, log = start_waiting()
    cluster.set_status("training", "job", phase="Succeeded")
    wait_until(lambda: cluster.is_deleted("first"), "the old pod's deletion", log)
    assert cluster.is_cordoned("gpu1")
    cluster.kubectl("delete", "pod", "-nemberfs", "first", "--force", "--grace-period=0")
    cluster.add_daemon("gpu1", "second")
    assert rollout.wait() == 0, log()
    assert not cluster.is_cordoned("gpu1")

    stranded, log = cluster.spawn(MANIFESTS / "rollout", "gpu1", EMBERFS_READY_SECONDS="0")
    assert stranded.wait() == 1
    assert "no new pod is ready" in log()
    assert cluster.is_cordoned("gpu1")
