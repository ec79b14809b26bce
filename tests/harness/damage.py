"""Ways to spoil the files in a cache folder."""

import os


def data_files(cache):
    """Oldest first. The daemon may remove any of them, and their folders, meanwhile."""
    walk = os.walk(cache / "emberfs-data")
    paths = [cache / folder / name for folder, _, names in walk for name in names]
    return sorted(paths, key=lambda path: path.name)


def flip(path, keeps_times=False):
    with open(path, "r+b", buffering=0) as file:
        status = os.fstat(file.fileno())
        at = status.st_size // 2
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, at)[0] ^ 1]), at)
        if keeps_times:
            _keep_times(file.fileno(), status)
        os.fsync(file.fileno())


def _keep_times(path, status):
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def rot(path):
    """As a disk would: a bit changes, and nothing that stat shows."""
    flip(path, keeps_times=True)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def remove(path):
    path.unlink()


def replace(path):
    """Renames junk with the same size and times over the file."""
    status = path.stat()
    junk = path.with_name("junk")
    junk.write_bytes(b"?" * status.st_size)
    _keep_times(junk, status)
    junk.rename(path)
