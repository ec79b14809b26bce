"""NFS refuses to remove a folder while anyone on the node holds a file that was in it."""

import mmap
import os

from harness import MIB, wait_until


def test_read_ahead_of_a_removed_file_has_ended_when_its_folder_is_removed(source, mount):
    (source.backing / "scratch").mkdir()
    source.write_sparse("scratch/file", 64 * MIB, [], 0)
    mounted = mount(source)
    source.control.set_latency(0.3, "read")
    # O_DIRECT keeps the kernel's own read-ahead, which delays RELEASE, out of it.
    fd = os.open(mounted / "scratch/file", os.O_RDONLY | os.O_DIRECT)
    with open(fd, "rb", buffering=0) as file, mmap.mmap(-1, MIB // 2) as aligned:
        for _ in range(3):
            file.readinto(aligned)
    (mounted / "scratch/file").unlink()
    (mounted / "scratch").rmdir()
    fetched = source.control.read_bytes
    wait_until(lambda: source.control.open_files == 0, "the source file to be closed")
    assert source.control.read_bytes == fetched
