"""Everything that one run found, and its JSON."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

from .machine import BenchError
from .memory import Copies
from .rounds import Figure
from .training import Fed


@dataclass
class Results:
    machine: str
    dataset_bytes: int
    rounds: int
    left_out: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    memory: list[Copies] = field(default_factory=list)
    training: list[Fed] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2) + "\n"


def load(path: Path) -> Results:
    try:
        saved = json.loads(path.read_bytes())
        for key, kind in (("figures", Figure), ("memory", Copies), ("training", Fed)):
            saved[key] = [kind(**each) for each in saved[key]]
        return Results(**saved)
    except (ValueError, KeyError, TypeError):
        raise BenchError(f"{path} holds no results; make it with --save or --json") from None
