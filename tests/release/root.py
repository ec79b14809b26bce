"""A disposable copy of the base root, and commands in it."""

import os
import subprocess
import tempfile
from pathlib import Path

from .bootstrap import USER, configure

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = f"/home/{USER}"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Root:
    """A context. `root / "/etc"` is that path as seen from outside, beneath the root's mounts.

    Those mounts exist only in the root's own namespaces, so removing it cannot reach through one.
    """

    def __init__(self, base):
        self.path = Path(tempfile.mkdtemp(prefix="root-", dir=base.parent))
        subprocess.run(["cp", "-a", "--reflink=auto", f"{base}/.", self.path], check=True)
        configure(self.path)

    def __truediv__(self, name):
        return self.path / name.lstrip("/")

    def __enter__(self):
        self._init = subprocess.Popen(
            ["unshare", "-mpf", "--kill-child", Path(__file__).with_name("enter"), self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._pid = int(self._init.stdout.readline())
        return self

    def __exit__(self, *_):
        self._init.communicate(timeout=120)
        subprocess.run(["rm", "-rf", "--one-file-system", self.path], check=True)

    def start(self, script):
        """Starts a script as the user, in their home, with nothing of our environment."""
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--pid"]
        become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--init-groups"]
        shell = ["env", "-C", HOME, "bash", "-euo", "pipefail", "-c", script]
        return subprocess.Popen(
            [*enter, *become, *shell],
            env={"PATH": PATH, "HOME": HOME},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            umask=0o022,
            encoding="utf-8",
            errors="replace",
        )

    def run(self, script):
        """Returns all that the script printed. It must succeed."""
        process = self.start(script)
        output, _ = process.communicate()
        print(f"$ {script}\n{output}")
        assert process.returncode == 0, f"exit status {process.returncode}: {script}"
        return output

    def apt(self, arguments):
        return self.run(f"sudo DEBIAN_FRONTEND=noninteractive apt-get -qq -y {arguments}")

    def clone(self, url):
        """Gives the user a checkout in ~/emberfs. git runs outside, so the root needs none."""
        checkout = self / HOME / "emberfs"
        subprocess.run(["git", "clone", "-q", url, checkout], check=True)
        owner = os.stat(self / HOME)
        subprocess.run(["chown", "-R", f"{owner.st_uid}:{owner.st_gid}", checkout], check=True)
        return checkout
