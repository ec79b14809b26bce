"""Makes a minimal root of this machine's distribution, from the mirror that its apt uses."""

import os
import re
import shutil
import subprocess
from pathlib import Path

USER = "admin"


def _output(*command):
    return subprocess.check_output(command, text=True)


def _codename():
    return _output("sh", "-c", '. /etc/os-release && echo "$VERSION_CODENAME"').strip()


def sources():
    """(mirror, suite, component) of the distribution's own archives, the main one first."""
    form = "$(ORIGIN)|$(REPO_URI)|$(RELEASE)|$(COMPONENT)|$(CODENAME)"
    lines = _output("apt-get", "indextargets", "--format", form, "Created-By: Packages")
    codename = _codename()
    found = {
        (mirror, suite, component)
        for origin, mirror, suite, component, name in (row.split("|") for row in lines.splitlines())
        if origin in ("Debian", "Ubuntu") and name.startswith(codename)
    }
    return sorted(found, key=lambda source: (source[2] != "main", len(source[1]), source))


def _apt_settings():
    """How this machine's apt reaches its mirror, proxies included."""
    lines = _output("apt-config", "dump", "--no-empty", "Acquire").splitlines()
    lines = [line for line in lines if not re.match(r"Acquire::(IndexTargets|Compression)", line)]
    for scheme in ("http", "https"):
        if proxy := os.environ.get(f"{scheme}_proxy"):
            lines.insert(0, f'Acquire::{scheme}::Proxy "{proxy}";')
    return "\n".join(lines) + "\n"


def configure(root):
    """Gives a root this machine's way to the mirror."""
    lines = [f"deb {' '.join(source)}\n" for source in sources()]
    (root / "etc/apt/sources.list").write_text("".join(lines))
    (root / "etc/apt/apt.conf.d/99machine").write_text(_apt_settings())
    for name in ("etc/hosts", "etc/resolv.conf"):
        (root / name).unlink(missing_ok=True)
        shutil.copy(Path("/", name), root / name)


def bootstrap(root):
    """Only the essential packages, apt and sudo, and a user who may use it."""
    unfinished = root.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    proxies = re.findall(r'^Acquire::(https?)::Proxy "(.+)";', _apt_settings(), re.M | re.I)
    environment = {**os.environ, **{f"{scheme.lower()}_proxy": url for scheme, url in proxies}}
    # What debootstrap mounts goes with these namespaces, however it ends.
    fence = ["unshare", "-mpf", "--mount-proc", "--kill-child"]
    options = ["--variant=minbase", "--include=sudo", _codename(), unfinished, sources()[0][0]]
    subprocess.run([*fence, "debootstrap", *options], env=environment, check=True)
    subprocess.run(["chroot", unfinished, "useradd", "--create-home", USER], check=True)

    (unfinished / "etc/sudoers.d/user").write_text(f"{USER} ALL=(ALL) NOPASSWD: ALL\n")
    (unfinished / "etc/dpkg/dpkg.cfg.d/disposable").write_text("force-unsafe-io\n")
    # The root shares the machine's network, so no package may start a server in it.
    (unfinished / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
    (unfinished / "usr/sbin/policy-rc.d").chmod(0o755)
    for folder in ("var/cache/apt", "var/lib/apt/lists"):
        for path in (unfinished / folder).rglob("*"):
            if path.is_file():
                path.unlink()
    unfinished.rename(root)
