"""The terminal report: findings about the data, then the answer, then the verdicts on it.

This module only lays out. The sentences come with the result, and the dashboard shows the same.
"""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from tenfold.formatting import count_text, score_text, value_text
from tenfold.objectives import MODEL_BYTES
from tenfold.result import Difference, Family, Member, Pick, Result
from tenfold.summary import Summary
from tenfold_app.diagnostics_report import feature_parts, held_out_parts, usage_lines
from tenfold_app.terminal import printable

_MAX_FAMILIES = 15  # enough for all the default ones
_MAX_CURVES = 3
_MAX_FINDINGS = 10

Row = tuple[str, Text]


def print_report(result: Result, console: Console) -> None:
    """Print the result, whatever part of it is known."""
    if result.findings:
        findings = [finding.message for finding in result.findings[:_MAX_FINDINGS]]
        if (hidden := len(result.findings) - _MAX_FINDINGS) > 0:
            findings.append(f"The result document (--json) has {hidden} more.")
        _section(console, "Check the data", _bullets(findings), "bold yellow", first=True)
        console.print()
    pick, summary = result.pick, result.summary
    if pick is None:
        console.print(_text(f"Study {result.study} has no complete trial that it can choose."))
        _section(console, "Notes", _bullets(result.notes))
    elif summary is None:
        _print(console, _rows(_best_trial(result, pick)))
        remarks = [part.message for part in (result.luck, *result.edges) if part]
        _section(console, "What the values say", _bullets([*remarks, *result.notes]))
    else:
        _print(console, _rows(_answer(result, pick, summary)))
        if len(result.leaderboard) > 1:
            _section(console, "Families", _leaderboard(result.leaderboard, summary))
        _section(console, "What the scores say", _bullets(list(_remarks(result, summary))))
        if found := result.diagnostics:
            _section(console, "Using the model", _bullets(usage_lines(found)))
            _section(console, "On held-out rows", held_out_parts(found))
            _section(console, "Features that matter", feature_parts(found))
        _section(console, "Decided for you", _bullets(result.notes))


def _print(console: Console, body: RenderableType) -> None:
    """Print `body` without the spaces that Rich pads a table's lines with."""
    for segments in console.render_lines(body, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line)


def _text(words: str, style: str = "") -> Text:
    """Text that is safe to print: it is not read as markup, and control characters are escaped."""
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
    console: Console,
    title: str,
    body: RenderableType | None,
    style: str = "bold",
    first: bool = False,
) -> None:
    if body is not None:
        console.print(Text(title if first else f"\n{title}", style))
        _print(console, Padding(body, (0, 0, 0, 2), expand=False))


def _best_trial(result: Result, pick: Pick) -> Iterator[Row]:
    """The rows for an ask/tell study."""
    yield "Best", _text(f"{value_text(pick.value)} (trial {pick.trial})", "bold green")
    yield from (("", _text(setting)) for setting in _settings(pick, hide=None))
    if pick.fold_scores:
        yield "Folds", _text(", ".join(map(score_text, pick.fold_scores)))
    if estimate := result.estimate:
        interval = f", 95% interval {score_text(estimate.low)} to {score_text(estimate.high)}"
        yield "Estimate", Text.assemble(_text(score_text(estimate.value), "bold green"), interval)
        yield from (("", _text(note)) for note in estimate.notes)
    yield "Study", _text(result.study)


def _answer(result: Result, pick: Pick, summary: Summary) -> Iterator[Row]:
    """The rows for a cross-validated study."""
    name, details = _name(pick), _settings(pick)
    if result.ensemble:
        name = f"an ensemble of {len(result.members)}"
        details = [f"{member.weight:4.0%} {_name(member)}" for member in result.members]
    if result.estimate:
        yield "Model", _text(name, "bold green")
    else:
        yield "Model", _text(f"{name}, {summary.heading.lower()}", "bold")
    yield from (("", _text(line)) for line in details)
    yield from _estimate(result, summary)
    yield "CV score", _text(f"{score_text(pick.value)}, {summary.cv_score}")
    if pick.metrics:
        further = (
            f"{name} {score:,.0f}" if name == MODEL_BYTES else f"{name} {score_text(score)}"
            for name, score in pick.metrics.items()
        )
        yield "", _text(", ".join(further))
    if result.ensemble:
        yield "Ensemble", _text(result.ensemble.message)
    if result.best and result.simplest and result.best.trial != result.simplest.trial:
        label, other = (
            ("Simplest", result.simplest) if pick is result.best else ("Best", result.best)
        )
        yield label, _text(f"{_name(other)}, CV score {score_text(other.value)}")
        if settings := _settings(other):
            yield "", _text(", ".join(settings))
        yield "", _text(summary.alternative)
    if result.task:
        positive = result.positive
        named = "" if positive is None else f"; positive class: {value_text(positive)}"
        yield "Target", _text(f"{result.target} ({result.task}{named})")
    yield "Study", _text(f"{result.study} ({count_text(result.fits or 0, 'fit')})")


def _name(pick: Pick | Member) -> str:
    return f"{pick.params['model']} (trial {pick.trial})"


def _settings(pick: Pick, hide: str | None = "model") -> list[str]:
    return [f"{name} = {value_text(value)}" for name, value in pick.params.items() if name != hide]


def _estimate(result: Result, summary: Summary) -> Iterator[Row]:
    if (estimate := result.estimate) is None:
        yield "Estimate", _text(summary.estimate_basis)
        return
    interval = f"95% interval {score_text(estimate.low)} to {score_text(estimate.high)}"
    style = "bold yellow" if result.findings else "bold green"
    headline = _text(f"{result.metric} {score_text(estimate.value)}", style)
    yield "Estimate", Text.assemble(headline, f" {summary.estimate_scope}, {interval}")
    yield "", _text(summary.estimate_basis)
    yield from (("", _text(note, "yellow")) for note in summary.estimate_notes)


def _leaderboard(families: list[Family], summary: Summary) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("family", overflow="fold")
    for title in ("CV score", "to best", "95% interval"):
        table.add_column(title, justify="right", overflow="fold")
    table.add_column("")
    for family in families[:_MAX_FAMILIES]:
        gap = family.difference
        table.add_row(
            _text(family.model),
            score_text(family.value) if family.complete else "",
            _signed(gap.value, family.value) if gap else "",
            _interval(gap, family.value),
            summary.standings.get(family.model),
        )
    if (hidden := len(families) - _MAX_FAMILIES) > 0:
        table.add_row(f"{hidden} more")
    return table


def _signed(gap: float, score: float) -> str:
    return ("+" if gap > 0 else "") + score_text(gap, beside=score)


def _interval(gap: Difference | None, score: float) -> str:
    if gap is None or gap.low is None or gap.high is None:
        return ""
    return f"{_signed(gap.low, score)} to {_signed(gap.high, score)}"


def _remarks(result: Result, summary: Summary) -> Iterator[str]:
    yield from (remark.message for remark in summary.remarks)
    validation = [curve for curve in result.curves if curve.kind == "validation"]
    learning = [curve for curve in result.curves if curve.kind == "learning"]
    yield from (part.message for part in (*validation[:_MAX_CURVES], *learning))
