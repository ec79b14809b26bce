"""The examples of the README and the man pages, run as written.

Each page gets a root of its own, with the paths that it names. Its blocks run in order, in one
shell. The host's folders are bound there only in that shell's own mount namespace.
"""

import re
import shlex
import subprocess

import pytest

from harness import KIB, MIB, manual
from harness.product import program
from runner.stages import STAGES

pytestmark = pytest.mark.heavy

# Lines that need a package manager, systemd or the checkout, and the stage that covers each.
COVERED_ELSEWHERE = {
    r"tools/quickstart\b": "readme",
    r"tests/run\b": "readme",
    r"meson setup .*meson install\b": "package",
    r"tools/build-package\b": "package",
    r"apt install \S*emberfs_\S*\.deb\b": "package",
    r"systemctl (enable --now|start|reload|stop) emberfs@": "boot",
    r"journalctl -u emberfs@": "boot",
}

DATASET = {"imagenet/train/0.jpg": 100 * KIB, "llm/shard-0.tar": 2 * MIB, "models/base": KIB}

ENTER_ROOT = """
root=$1 source=$2 build=$3
mount --bind "$root" "$root"
cd "$root"
mkdir -p proc run/build tmp home etc/emberfs sbin var/cache nfs/datasets mnt/datasets
for name in usr bin lib lib64 dev sys etc/alternatives; do
        if [ -L "/$name" ]; then
                cp -P "/$name" "$name"
        elif [ -d "/$name" ]; then
                mkdir "$name" && mount --rbind "/$name" "$name"
        fi
done
for disk in nvme nvme0 nvme1; do
        mkdir "$disk" && mount -t tmpfs -o size=64M tmpfs "$disk"
done
cp /etc/passwd /etc/group /etc/ld.so.cache etc
mount -t proc proc proc
mount --bind "$source" nfs/datasets
mount --bind "$build" run/build
ln -s /run/build/tools/mount/mount.emberfs /run/build/tools/mount/umount.fuse.emberfs sbin
exec chroot . bash -euxo pipefail /examples
"""

PROLOGUE = """
export PATH=/run/build/tools:/run/build/daemon:/usr/bin:/bin:/usr/sbin
sudo() { "$@"; }
python() { python3 "$@"; }
cd /home
"""

# A shell line may have written a configuration too.
EPILOGUE = """
shopt -s nullglob
for file in /etc/emberfs/*.conf; do emberfs config "$file"; done
if grep " - fuse.emberfs " /proc/self/mountinfo; then exit 1; fi
"""

TRAIN = """
import filecmp, sys
data = sys.argv[sys.argv.index("--data") + 1]
assert filecmp.cmp(f"{data}/train/0.jpg", "/nfs/datasets/imagenet/train/0.jpg", shallow=False)
"""


def is_covered_elsewhere(line):
    return any(re.match(f"(sudo )?{pattern}", line) for pattern in COVERED_ELSEWHERE)


def as_shell(block):
    """A configuration is put where its first line says, and a line of fstab is mounted."""
    quoted = shlex.quote(block)
    if re.fullmatch(r"(#.*\n)*\[\w+\]\n(?s:.*)", block):
        named = re.match(r"# (/etc/emberfs/\S+)", block)
        path = named[1] if named else "/etc/emberfs/unnamed.conf"
        check = f"emberfs config {path.partition('.d/')[0]}"
        return f"printf %s {quoted} | install -Dm644 /dev/stdin {path}\n{check}\n"
    if entry := re.fullmatch(r"(?:#.*\n)*/\S+\s+(/\S+)\s+emberfs\s.*\n+", block):
        steps = ("mount", "emberfs stats", "emberfs unmount")
        return f"printf %s {quoted} > /etc/fstab\n" + "".join(f"{s} {entry[1]}\n" for s in steps)
    return "".join(line for line in block.splitlines(True) if not is_covered_elsewhere(line))


@pytest.mark.parametrize(
    "page", [manual.CHECKOUT / "README.md", *manual.MAN_PAGES], ids=lambda page: page.name
)
def test_the_examples_run(workspace, source, page):
    source.populate(DATASET)
    script = "".join(map(as_shell, manual.examples(page)))
    assert re.search(r"^(sudo )?emberfs(d| mount) ", script, re.MULTILINE), script
    root = workspace.folder("root")
    (root / "home").mkdir()
    (root / "home/train.py").write_text(TRAIN)
    (root / "examples").write_text(PROLOGUE + script + EPILOGUE)
    fence = ["unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child"]
    done = subprocess.run(
        [*fence, "sh", "-ec", ENTER_ROOT, "sh", root, source.path, program().parents[1]],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout


def test_each_stage_that_is_said_to_cover_a_line_exists():
    assert set(COVERED_ELSEWHERE.values()) <= {stage.name for stage in STAGES}
