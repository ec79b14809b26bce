"""The guest kernel's NFS server, and its client over loopback."""

import subprocess
from pathlib import Path

from harness import Source, mount_table

MODULES = ("nfsd", "nfsv3", "nfsv4")
EXPORT = Path("/tmp/export")
# A file's attributes never expire by themselves, so only a real check at open shows a change.
# A folder's expire soon, which bounds how long another node's new names stay unseen.
CLIENT_OPTIONS = "hard,acregmin=3600,acregmax=3600,acdirmin=1,acdirmax=1"

# The lease is long so that a stalled guest loses no lock. No client has anything to reclaim, so
# the grace periods are ended at once.
START_SERVER = f"""
mkdir -p {EXPORT} /var/lib/nfs/sm /var/lib/nfs/sm.bak /var/lib/nfs/v4recovery /run/rpcbind
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
echo '_rpc:x:100:65534::/:/bin/false' >>/etc/passwd
mount -t nfsd nfsd /proc/fs/nfsd
rpcbind
rpc.statd --no-notify
exportfs -i -o rw,sync,root_squash,no_subtree_check,fsid=0 127.0.0.1:{EXPORT}
rpc.mountd
rpc.nfsd --grace-time 10 --lease-time 600 4
echo Y >/proc/fs/nfsd/v4_end_grace
echo Y >/proc/fs/lockd/nlm_end_grace
"""


def start_server():
    subprocess.run(["sh", "-exc", START_SERVER], check=True)


class NfsSource(Source):
    """`path` is a client's mount, and `backing` the same folder on the server's own disk."""

    def __init__(self, path, version):
        super().__init__(path, EXPORT / version)
        self.backing.mkdir()
        remote = self.backing if version == "3" else f"/{version}"
        options = f"vers={version},{CLIENT_OPTIONS}"
        mount_table.attach("-t", "nfs", "-o", options, f"127.0.0.1:{remote}", path)

    def read_bytes(self):
        """What programs have read from this mount, counted by the NFS client."""
        table = Path("/proc/self/mountstats").read_text()
        ours = table.split(f" mounted on {self.path} ")[1]
        buffered, _, direct, *_ = ours.split("\tbytes:")[1].split()
        return int(buffered) + int(direct)
