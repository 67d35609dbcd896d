"""The report that ends `tenfold run`."""

from rich.console import Console
from rich.text import Text

from tenfold.result import Result


def print_report(result: Result, console: Console) -> None:
    """Print the answer."""
    if result.estimate:
        console.print(Text(f"{result.metric} {result.estimate.value:.4f}"))
    if result.pick:
        console.print(Text(repr(result.pick.params)))
