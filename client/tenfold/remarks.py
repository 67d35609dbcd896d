"""What a terminal says of an ask/tell study's result, after its best trials."""

from collections.abc import Iterator

from tenfold.formatting import score_text
from tenfold.result import Result


def remarks(result: Result) -> Iterator[str]:
    """Lines on how the best trial should do when it is run again, and on what needs a look."""
    if estimate := result.estimate:
        value, low, high = map(score_text, (estimate.value, estimate.low, estimate.high))
        yield f"Estimate: {value} (95% interval {low} to {high})"
        yield from estimate.notes
    elif result.luck:
        yield result.luck.message
    yield from (edge.message for edge in result.edges)
    yield from result.notes
