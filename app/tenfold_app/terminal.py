"""Users' text on a terminal, where it must be neither markup nor an escape sequence."""

from typing import TYPE_CHECKING

from tenfold.terminal import printable as printable

if TYPE_CHECKING:
    from rich.console import Console


def plain_console(*, stderr: bool = False) -> "Console":
    """A console that prints strings as they are."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)
