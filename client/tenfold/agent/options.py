"""The settings of an agent."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class AgentOptions:
    """The command and options of `tenfold agent`, which docs/agent.md describes."""

    command: Sequence[str]
    gpus: Sequence[str | None] = (None,)
    """For each slot, its CUDA_VISIBLE_DEVICES, or None to leave that as it is."""
    value: re.Pattern[str] | None = None
    timeout: float = math.inf
    grace: float = 25.0
    lease_seconds: float = 60.0
    failures_in_a_row: int | None = None
    checkpoints: Path | None = None
    remove_checkpoints: bool = False
    wait: bool = False
    show_output: bool = False
