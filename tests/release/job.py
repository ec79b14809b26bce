"""The main job, done with whichever emberfs is installed in a root."""

import contextlib
import json

CHECKSUM = "cat {0}/images/* {0}/shard | cksum"

# Holds one file open and half read, and meanwhile reads the whole dataset again and again.
READER = f"""
exec 3</mnt/data/shard
cmp <(head -c 4M <&3) <(head -c 4M /srv/data/shard)
expected=$({CHECKSUM.format("/srv/data")})
epoch() {{ [[ $({CHECKSUM.format("/mnt/data")}) == "$expected" ]]; }}
echo reading
until read -t 0; do epoch; sleep 0.1; done
epoch
cmp - <(tail -c +$((4 * 1024 * 1024 + 1)) /srv/data/shard) <&3
"""


def make_dataset(root):
    root.run("""
        sudo install -d -o "$(id -u)" /srv/data /srv/data/images
        sudo mkdir -p /mnt/data /nvme
        head -c 2000000 /dev/urandom | split -b 20000 - /srv/data/images/
        head -c 8M /dev/urandom >/srv/data/shard
    """)


def stats(root, program="emberfs"):
    return json.loads(root.run(f"{program} stats /mnt/data --json"))


def assert_serves_from_the_cache(root, program="emberfs"):
    root.run(f"{program} preload /mnt/data && {program} status /mnt/data --require 100")
    fetched = stats(root, program)["source_read_bytes"]
    assert fetched >= 10_000_000
    assert root.run(CHECKSUM.format("/mnt/data")) == root.run(CHECKSUM.format("/srv/data"))
    assert stats(root, program)["source_read_bytes"] == fetched
    assert root.run("echo 7 >/mnt/data/checkpoint && cat /srv/data/checkpoint") == "7\n"


@contextlib.contextmanager
def reader(root):
    """A job that reads all through the block, and must see no error and no wrong byte."""
    process = root.start(READER)
    try:
        assert process.stdout.readline() == "reading\n"
        yield
    finally:
        output, _ = process.communicate("stop\n")
    assert (process.returncode, output) == (0, "")
