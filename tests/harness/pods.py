"""Runs the containers of deploy/kubernetes with crun, set up as their manifests say.

It stands in for the kubelet and the image: a container gets this machine's /usr, with the build's
programs in /usr/local/bin.
"""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import yaml

from . import mount_table
from .isolation import build_folder
from .processes import kill
from .waiting import LIMIT_SECONDS, wait_until

MANIFESTS = Path(__file__).parents[2] / "deploy/kubernetes"
POD_UID = "0b0e7c1c-5f0a-4d53-9a3e-6f1d2c3b4a59"
_CGROUPS = Path("/sys/fs/cgroup")
_PROPAGATION = {None: "rprivate", "HostToContainer": "rslave", "Bidirectional": "rshared"}
_PRIVILEGES = (
    "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL MKNOD SETGID SETUID SYS_ADMIN SYS_PTRACE"
)


def manifest(name):
    return list(yaml.safe_load_all((MANIFESTS / f"{name}.yaml").read_text()))


def pod_of(name):
    return manifest(name)[0]["spec"]["template"]["spec"]


def _host_path(volume):
    if "hostPath" in volume:
        return volume["hostPath"]["path"]
    specs = {(each["kind"], each["metadata"]["name"]): each["spec"] for each in manifest("volumes")}
    claim = specs["PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"]]
    return specs["PersistentVolume", claim["volumeName"]]["hostPath"]["path"]


def _bind(source, destination, *options):
    return {"source": str(source), "destination": destination, "options": ["rbind", *options]}


def _process(pod, container):
    ids = pod.get("securityContext", {})
    arguments = container["command"] + container.get("args", [])
    for variable in container.get("env", []):
        value = {"metadata.uid": POD_UID}[variable["valueFrom"]["fieldRef"]["fieldPath"]]
        arguments = [each.replace(f"$({variable['name']})", value) for each in arguments]
    privileged = container["securityContext"].get("privileged")
    capabilities = [f"CAP_{name}" for name in _PRIVILEGES.split() if privileged]
    return {
        "args": arguments,
        "cwd": "/",
        "env": ["PATH=/usr/local/bin:/usr/bin"],
        "user": {
            "uid": ids.get("runAsUser", 0),
            "gid": ids.get("runAsGroup", 0),
            "additionalGids": ids.get("supplementalGroups", []),
        },
        "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
    }


class Container:
    def __init__(self, bundle):
        self._crun = ["crun", "--cgroup-manager=disabled", f"--root={bundle}/state"]
        self._root = bundle / "root"
        self._output = bundle / "output"
        with open(self._output, "wb") as output:
            self.process = subprocess.Popen(
                [*self._crun, "run", "--no-new-keyring", f"--bundle={bundle}", "container"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                bufsize=0,
            )

    def output(self):
        return self._output.read_text(errors="backslashreplace")

    def wait(self):
        return self.process.wait(2 * LIMIT_SECONDS)

    def ask(self, line):
        """Sends a line, and returns the line that answers it."""
        before = len(self.output())
        self.process.stdin.write(f"{line}\n".encode())
        wait_until(lambda: self.output()[before:].endswith("\n"), f"an answer to {line}")
        return self.output()[before:].strip()

    def kill(self):
        """Kills all its processes, as a runtime does through the cgroup."""
        members = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._root.samefile(process / "root"):
                    members.append(process)
        for process in members:
            kill(int(process.name))
        wait_until(lambda: not any(map(os.path.exists, members)), f"{members} to end")
        return self.wait()

    def stop(self):
        if self.process.poll() is None:
            subprocess.run([*self._crun, "kill", "container", "TERM"], check=False)
        self.process.stdin.close()
        return self.wait()


class Node:
    """A context. `folders` says where each hostPath of the manifests really is."""

    def __init__(self, workspace, folders):
        self._workspace = workspace
        self._folders = folders
        self._containers = []
        self._programs = workspace.folder("programs")
        self.install()

    def __enter__(self):
        # crun refuses some layouts of cgroups, even when it is to use none.
        mount_table.attach("-t", "tmpfs", "tmpfs", _CGROUPS)
        return self

    def __exit__(self, *_):
        try:
            for container in reversed(self._containers):
                container.stop()
                print(container.output())
        finally:
            mount_table.detach(_CGROUPS)

    def install(self):
        """Puts new files in place of the programs, and returns the daemon's."""
        for name in ("tools/emberfs", "daemon/emberfsd"):
            draft = Path(shutil.copy(build_folder() / name, self._programs / "draft"))
            installed = draft.rename(self._programs / Path(name).name)
        return installed

    def _mounts(self, pod, container):
        volumes = {each["name"]: self._folders[_host_path(each)] for each in pod["volumes"]}
        yield {"type": "proc", "source": "proc", "destination": "/proc"}
        yield {"type": "tmpfs", "source": "tmpfs", "destination": "/dev"}
        yield _bind("/usr", "/usr", "ro", "rprivate")
        yield _bind(self._programs, "/usr/local/bin", "ro", "rprivate")
        if container["securityContext"].get("privileged"):
            yield _bind("/dev/fuse", "/dev/fuse", "rprivate")
        for each in container["volumeMounts"]:
            access = "ro" if each.get("readOnly") else "rw"
            propagation = _PROPAGATION[each.get("mountPropagation")]
            source = volumes[each["name"]] / each.get("subPath", "")
            yield _bind(source, each["mountPath"], access, propagation)

    def start(self, pod, container):
        bundle = self._workspace.folder("bundle")
        (bundle / "root").mkdir()
        for name in ("bin", "lib", "lib64"):
            (bundle / "root" / name).symlink_to(f"usr/{name}")
        mounts = list(self._mounts(pod, container))
        shares = any("rshared" in each.get("options", ()) for each in mounts)
        namespaces = ["mount", "ipc", "network", *([] if pod.get("hostPID") else ["pid"])]
        configuration = {
            "ociVersion": "1.0.0",
            "root": {"path": "root"},
            "process": _process(pod, container),
            "mounts": mounts,
            "linux": {
                "namespaces": [{"type": each} for each in namespaces],
                "rootfsPropagation": "rshared" if shares else "rslave",
            },
        }
        (bundle / "config.json").write_text(json.dumps(configuration))
        self._containers.append(Container(bundle))
        return self._containers[-1]
