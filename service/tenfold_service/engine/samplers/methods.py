"""The model-based samplers by name. SciPy and scikit-learn load only when a model needs them."""

from collections.abc import Callable
from functools import partial

from tenfold_service.engine.samplers.bohb import Bohb
from tenfold_service.engine.samplers.history_arrays import HistoryArrays, TrialLosses
from tenfold_service.engine.samplers.model_based import Surrogate, SurrogateKind
from tenfold_service.engine.samplers.tpe import Tpe
from tenfold_service.engine.samplers.trade_offs import RandomlyWeighted, TradeOffs

_MAX_GP_TRIALS = 1_000
_MAX_IN_FLIGHT = 64


def _gp(arrays: HistoryArrays, results: TrialLosses, by_folds: bool) -> Surrogate:
    if isinstance(results, TradeOffs):
        from tenfold_service.engine.samplers.gp_trade_offs import TradeOffGp

        return TradeOffGp(arrays, results, by_folds)
    from tenfold_service.engine.samplers.gp import GpSurrogate

    return GpSurrogate(arrays, results, by_folds)


def _forest(arrays: HistoryArrays, results: TrialLosses) -> Surrogate:
    from tenfold_service.engine.samplers.forest import ForestSurrogate

    return ForestSurrogate(arrays, results)


def _of_one_loss(
    name: str, model: Callable[[HistoryArrays, TrialLosses], Surrogate]
) -> SurrogateKind:
    def fit(arrays: HistoryArrays, results: TrialLosses) -> Surrogate:
        if isinstance(results, TradeOffs) and results.by_objective.shape[1] > 1:
            return RandomlyWeighted(partial(model, arrays), results)
        return model(arrays, results)

    return SurrogateKind(name, fit)


QUICK = {"tpe": _of_one_loss("tpe", Tpe), "bohb": _of_one_loss("bohb", Bohb)}


def surrogate_chooser(name: str, by_folds: bool) -> Callable[[int, int], SurrogateKind]:
    """Which method a sampler uses, given the number of trials and how many are pending."""
    gp = SurrogateKind("gp", partial(_gp, by_folds=by_folds))
    thorough = _of_one_loss("forest", _forest) if name == "forest" else gp

    def choose(trials: int, pending: int) -> SurrogateKind:
        if name in QUICK:
            return QUICK[name]
        # A careful choice is wasted on a study that asks this fast, and a batch must end soon.
        if pending >= _MAX_IN_FLIGHT or (name == "auto" and trials >= _MAX_GP_TRIALS):
            return QUICK["tpe"]
        return thorough

    return choose
