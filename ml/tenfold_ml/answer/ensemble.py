"""What an ensemble gains over the best single trial, and what it costs."""

from tenfold.formatting import count_text, list_text, score_text
from tenfold.plan import Plan
from tenfold.result import Agreement, Difference, Ensemble, ModelCost
from tenfold_ml.answer.inputs import Candidate, StudyScores
from tenfold_ml.answer.selection import is_ahead


def describe_ensemble(plan: Plan, scores: StudyScores, best: Candidate) -> Ensemble | None:
    """The comparison with `best`; None unless the chosen model has several members."""
    if scores.selection is None or len(scores.selection.members) < 2:
        return None
    gain, (cost, single_cost) = scores.selection.gain, scores.costs or (None, None)
    sentences = [_gain(plan, gain, best)] if gain else []
    if cost and single_cost:
        sentences.append(
            f"Its file has {_size(cost)} instead of {_size(single_cost)}, and it predicts 1,000 "
            f"rows in {_time(cost)} instead of {_time(single_cost)}."
        )
    sentences.append("For a single model, use `--select single`.")
    return Ensemble(gain=gain, cost=cost, single_cost=single_cost, message=" ".join(sentences))


def describe_winners(agreement: Agreement) -> str:
    """Which families led in the outer folds, for a study that mixes them and chooses none."""
    counts = list_text([f"{family} in {folds}" for family, folds in agreement.winners.items()])
    return f"Of {count_text(agreement.folds, 'outer fold')}, the best single model was {counts}."


def _gain(plan: Plan, gain: Difference, best: Candidate) -> str:
    def text(value: float) -> str:
        return score_text(value, beside=best.value)

    verb = "gains" if gain.value >= 0 else "loses"
    words = (
        f"Compared with the best single model, it {verb} {text(abs(gain.value))} in {plan.metric}"
    )
    if gain.low is None or gain.high is None:
        return f"{words}."
    words += f" (95% interval of the gain: {text(gain.low)} to {text(gain.high)})"
    if is_ahead(gain, best.value) or gain.high < 0:
        return f"{words}."
    return f"{words}, which may be chance."


def _size(cost: ModelCost) -> str:
    return f"{cost.bytes / 1e6:,.1f} MB" if cost.bytes >= 1e6 else f"{cost.bytes / 1e3:.0f} kB"


def _time(cost: ModelCost) -> str:
    return f"{max(cost.seconds * 1000, 1):,.0f} ms"
