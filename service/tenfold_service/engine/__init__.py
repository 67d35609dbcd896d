"""The engine: the rules of a study, as a state machine.

A driver tells a study the time and the results that have arrived. The study says what to run
next, and what has changed. It uses no database, network or clock, and fits no user's model, so the
service (`storage/stored_study.py`) and in-memory runs (`in_memory.py`) follow the same rules.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["AnyStudy", "AskTellStudy", "CrossValidatedStudy", "make_study"]

if TYPE_CHECKING:
    from tenfold_service.engine.ask_tell.study import AskTellStudy
    from tenfold_service.engine.cross_validation.study import CrossValidatedStudy
    from tenfold_service.engine.kinds import AnyStudy, make_study
else:
    # Loaded on first use, so that reading stored `records` needs neither samplers nor numpy.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.kinds"), name)
