"""A mixed load that checks every result. It does not depend on pytest.

load = Load(source)
mounted = workspace.mount(source, *load.mount_options)
with load.running(mounted) as crowd:
    crowd.advance()
"""

from .mix import Load

__all__ = ["Load"]
