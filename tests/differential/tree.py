"""The tree that a run starts from, and all that can be seen of one."""

import os
import random
import stat

from .side import noise, summarize
from .users import GIDS, UIDS

NAMES = ("a", "b", "c", "d", "e f", "é")


def plant(root, seed):
    chance = random.Random(seed)
    for folder, mode in (("", 0o777), ("a", 0o2777), ("b", 0o1777), ("a/a", 0o775)):
        (root / folder).mkdir()
        (root / folder).chmod(mode)
        for name in NAMES[2:]:
            path = root / folder / name
            path.write_bytes(noise(chance.randrange(1000), chance.randrange(200_000)))
            os.chown(path, chance.choice(UIDS), chance.choice(GIDS))
            path.chmod(chance.choice((0o666, 0o664, 0o640)))


def survey(side):
    """{(path, aspect): value} for everything beneath the side's root."""
    found, first_names, waiting = {}, {}, ["."]
    while waiting:
        path = waiting.pop()
        status = os.lstat(side.root + path)
        found[path, "status"] = summarize(status)
        found[path, "first name"] = first_names.setdefault(status.st_ino, path)
        if stat.S_ISLNK(status.st_mode):
            found[path, "text"] = side.readlink(path)
            continue
        found[path, "xattrs"] = [(name, side.getxattr(path, name)) for name in side.listxattr(path)]
        if stat.S_ISDIR(status.st_mode):
            waiting += [f"{path}/{name}" for name, _ in side.list(path)]
        elif stat.S_ISREG(status.st_mode):
            found[path, "data"] = side.load(path)
    return found
