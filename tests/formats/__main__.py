"""Stores samples of the present formats. Those of released versions must never be made again."""

import sys

from harness import Workspace, isolation

from . import cache_folder, region

isolation.enter([sys.executable, "-m", "formats"])
with Workspace() as workspace:
    cache_folder.store(workspace)
    region.store(workspace.folder("probe"))
