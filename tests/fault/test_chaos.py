"""Kills and upgrades under a mixed load. EMBERFS_KILLS and EMBERFS_UPGRADES say how many."""

import os
import random
import time

import pytest

from load import Load

KILLS = int(os.environ.get("EMBERFS_KILLS", "6"))
UPGRADES = int(os.environ.get("EMBERFS_UPGRADES", "2"))


@pytest.mark.racing
@pytest.mark.timeout(300 + 10 * (KILLS + UPGRADES))
def test_a_mixed_load_notices_nothing_of_kills_and_upgrades(source, mount, passthrough):
    chance = random.Random(1)
    load = Load(source)
    mounted = mount(source, *load.mount_options)
    blows = [mounted.kill_worker] * KILLS + [
        lambda: mounted.cli("upgrade", mounted.path)
    ] * UPGRADES
    chance.shuffle(blows)

    with load.running(mounted) as crowd:
        crowd.advance()
        for blow in blows:
            # Every other blow may fall while the last one's requests are still being run again.
            if chance.random() < 0.5:
                crowd.advance(1)
                time.sleep(chance.random() / 20)
            blow()
        crowd.advance()
    stats = mounted.stats()
    print(stats)
    assert (stats["worker_restarts"], stats["upgrades"]) == (KILLS, UPGRADES)
    assert stats["damaged_catalogs"] == 0
