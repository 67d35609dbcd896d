"""Keeping the numerical libraries to one thread.

Each starts a thread for every core as it loads. Without large matrices to work on, those only spin.
"""

import os

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
"""The environment variables that say so."""


def default_to_one_thread() -> None:
    """Set them for libraries that have yet to load, unless the user has set them."""
    for name, value in ONE_THREAD.items():
        os.environ.setdefault(name, value)
