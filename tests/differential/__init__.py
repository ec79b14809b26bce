"""Applies the same random calls to a mount and to a plain folder, and compares the results."""

from .comparison import Comparison
from .tree import plant

__all__ = ["Comparison", "plant"]
