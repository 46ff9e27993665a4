"""What the tuner reports."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


def read_values(settings: Mapping[str, str]) -> dict[str, Any]:
    """Choices are whole numbers, truth values and lists, which `-D` spells as JSON does."""
    return {name: json.loads(value) for name, value in settings.items()}


@dataclass(frozen=True)
class Trial:
    """One setting that was tried."""

    #: What it changes from the defaults, in the form that `load` takes with `**`.
    choice: dict[str, Any]
    #: As measured, and by the cost model.
    microseconds: float | None
    estimate: float | None
    #: Why it was not timed: it was refused, or its result was wrong.
    fault: str | None

    @classmethod
    def of(cls, fields: tuple[Mapping[str, str], float, float, str]) -> Self:
        choice, microseconds, estimate, fault = fields
        return cls(read_values(choice), microseconds or None, estimate or None, fault or None)

    def __str__(self) -> str:
        choice = " ".join(f"{name}={json.dumps(value)}" for name, value in self.choice.items())
        outcome = f"passed over: {self.fault}" if self.fault else f"{self.microseconds:.1f} µs"
        return f"{choice or 'the defaults'}: {outcome}"


def show_progress(trial: Trial, number: int, count: int) -> None:
    print(f"[{number}/{count}] {trial}", file=sys.stderr)
