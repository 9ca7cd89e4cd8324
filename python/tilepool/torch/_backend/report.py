"""What the back end took, and why it left the rest."""

from collections import Counter
from dataclasses import dataclass, field


def _listed(ops: Counter[str]) -> str:
    return ", ".join(name if count == 1 else f"{count} {name}" for name, count in ops.items())


@dataclass(frozen=True)
class TakenSubgraph:
    is_backward: bool
    ops: Counter[str]
    plan: str
    """As `Plan.explain` gives it."""


@dataclass
class Report:
    """Ops have ATen's names, as Inductor decomposes them. Views and constants are not counted."""

    taken: list[TakenSubgraph] = field(default_factory=list)
    left: dict[str, Counter[str]] = field(default_factory=dict)
    """The ops that went to Inductor, by reason."""

    def __str__(self) -> str:
        lines = [
            f"took a {'backward' if each.is_backward else 'forward'} subgraph: {_listed(each.ops)}"
            for each in self.taken
        ]
        lines += [f"left, as {reason}: {_listed(ops)}" for reason, ops in self.left.items()]
        return "\n".join(lines)
