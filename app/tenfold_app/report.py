"""The report that ends `tenfold run`: the answer first, then why to trust it, or not."""

from collections.abc import Iterator
from statistics import pstdev

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tenfold.result import Difference, Estimate, Family, Pick, Result, score_text, value_text
from tenfold_app.terminal import printable

_MOST_FAMILIES = 10
_MOST_CURVES = 3
_MOST_FINDINGS = 10
_STANDINGS = {"best": "best", "tied": "too close to call", "worse": "worse", "unknown": ""}

Row = tuple[str, Text]


def print_report(result: Result, console: Console) -> None:
    """Print the result, whatever part of it is known."""
    if (pick := result.pick) is None:
        console.print(_text(f"Study {result.study} has no complete trial."))
        return
    _print(console, _rows(_answer(result, pick)))
    findings = [finding.message for finding in result.findings[:_MOST_FINDINGS]]
    if (hidden := len(result.findings) - _MOST_FINDINGS) > 0:
        findings.append(f"{hidden} more are in the result document (--json).")
    _section(console, "Check the data", _bullets(findings), "bold yellow")
    if len(result.leaderboard) > 1:
        _section(console, "Families", _leaderboard(result.leaderboard))
    _section(console, "What the scores say", _bullets(list(_remarks(result))))
    _section(console, "Decided for you", _bullets(result.notes))


def _print(console: Console, body: RenderableType) -> None:
    """Without the spaces that Rich pads a table's lines with."""
    for segments in console.render_lines(body, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line)


def _text(words: str, style: str = "") -> Text:
    """Rich reads no markup in a Text. Control characters are spelled out, so none can act."""
    return Text(printable(words), style)


def _rows(rows: Iterator[Row], gap: int = 2) -> Table:
    table = Table.grid(padding=(0, gap))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, content in rows:
        table.add_row(label, content)
    return table


def _bullets(lines: list[str]) -> Table | None:
    return _rows((("-", _text(line)) for line in lines), gap=1) if lines else None


def _section(
    console: Console, title: str, body: RenderableType | None, style: str = "bold"
) -> None:
    if body is not None:
        console.print(Text(f"\n{title}", style))
        _print(console, Padding(body, (0, 0, 0, 2), expand=False))


def _answer(result: Result, pick: Pick) -> Iterator[Row]:
    if result.metric is None:
        yield "Best", _text(f"{value_text(pick.value)} (trial {pick.trial})", "bold green")
        yield from (("", _text(setting)) for setting in _settings(pick, hide=None))
        yield "Study", _text(result.study)
        return
    yield "Model", _text(f"{pick.params['model']} (trial {pick.trial})", "bold green")
    yield from (("", _text(setting)) for setting in _settings(pick))
    if result.estimate:
        yield from _estimate(result.metric, result.estimate)
    own = f"{score_text(pick.value)}, which is optimistic: the model was chosen for it"
    yield "CV score", _text(own)
    if pick.metrics:
        further = (f"{name} {score_text(score)}" for name, score in pick.metrics.items())
        yield "", _text(", ".join(further))
    if result.best and result.simplest and result.best.trial != result.simplest.trial:
        label, other = (
            ("Simplest", result.simplest) if pick is result.best else ("Best", result.best)
        )
        head = f"{other.params['model']} (trial {other.trial}), CV score {score_text(other.value)}"
        yield label, _text(f"{head}: too close to tell apart")
        if settings := _settings(other):
            yield "", _text(", ".join(settings))
    positive = "" if result.positive is None else f"; positive class: {value_text(result.positive)}"
    yield "Target", _text(f"{result.target} ({result.task}{positive})")
    yield "Study", _text(f"{result.study} ({result.fits or 0:,} fits)")


def _settings(pick: Pick, hide: str | None = "model") -> list[str]:
    return [f"{name} = {value_text(value)}" for name, value in pick.params.items() if name != hide]


def _estimate(metric: str, estimate: Estimate) -> Iterator[Row]:
    interval = f"95% interval {score_text(estimate.low)} to {score_text(estimate.high)}"
    headline = _text(f"{metric} {score_text(estimate.value)}", "bold green")
    yield "Estimate", Text.assemble(headline, f" on new data, {interval}")
    if estimate.method == "bootstrap":
        yield "", _text("by the bootstrap, which corrects for choosing among the candidates")
    elif scores := estimate.fold_scores:
        spread = score_text(pstdev(scores), beside=estimate.value)
        summary = f"{score_text(estimate.value)} ± {spread} over {len(scores)} outer folds"
        yield "", _text(f"by nested cross-validation: {summary}")
    else:
        yield "", _text("by nested cross-validation, from the pooled predictions")
    yield from (("", _text(note, "yellow")) for note in estimate.notes)


def _leaderboard(families: list[Family]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("family", overflow="fold")
    for title in ("CV score", "to best", "95% interval"):
        table.add_column(title, justify="right", overflow="fold")
    table.add_column("")
    for family in families[:_MOST_FAMILIES]:
        gap, standing = family.difference, _STANDINGS[family.standing]
        if not family.complete:
            standing = f"pruned; ran {_folds(gap)}" if gap else "pruned"
        table.add_row(
            _text(family.model),
            score_text(family.value) if family.complete else "",
            _signed(gap.value, family.value) if gap else "",
            _interval(gap, family.value),
            standing,
        )
    if (hidden := len(families) - _MOST_FAMILIES) > 0:
        table.add_row(f"{hidden} more")
    return table


def _folds(gap: Difference) -> str:
    return "1 fold" if gap.folds == 1 else f"{gap.folds} folds"


def _signed(gap: float, score: float) -> str:
    return ("+" if gap > 0 else "") + score_text(gap, beside=score)


def _interval(gap: Difference | None, score: float) -> str:
    if gap is None or gap.low is None or gap.high is None:
        return ""
    return f"{_signed(gap.low, score)} to {_signed(gap.high, score)}"


def _remarks(result: Result) -> Iterator[str]:
    for part in (result.baseline, result.agreement, result.diagnosis):
        if part:
            yield part.message
    validation = [curve for curve in result.curves if curve.kind == "validation"]
    learning = [curve for curve in result.curves if curve.kind == "learning"]
    yield from (part.message for part in (*validation[:_MOST_CURVES], *learning))
    yield from (edge.message for edge in result.edges)
