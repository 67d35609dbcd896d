"""The model-based samplers by name. SciPy and scikit-learn load only when a model needs them."""

from collections.abc import Callable
from functools import partial

from tenfold_service.samplers.bohb import Budgets
from tenfold_service.samplers.guided import Method, Model
from tenfold_service.samplers.ledger import Ledger, Results
from tenfold_service.samplers.tpe import Parzen

_MOST_GP_TRIALS = 1_000
_MOST_IN_FLIGHT = 64


def _gp(ledger: Ledger, results: Results, by_folds: bool) -> Model:
    from tenfold_service.samplers.gp import GaussianProcess

    return GaussianProcess(ledger, results, by_folds)


def _forest(ledger: Ledger, results: Results) -> Model:
    from tenfold_service.samplers.forest import Forest

    return Forest(ledger, results)


QUICK = {"tpe": Method("tpe", Parzen), "bohb": Method("bohb", Budgets)}


def chooser(name: str, by_folds: bool) -> Callable[[int, int], Method]:
    """Which method a sampler uses, given the number of trials and how many are pending."""
    gp = Method("gp", partial(_gp, by_folds=by_folds))
    thorough = Method("forest", _forest) if name == "forest" else gp

    def choose(trials: int, pending: int) -> Method:
        if name in QUICK:
            return QUICK[name]
        # A careful choice is wasted on a study that asks this fast, and a batch must end soon.
        if pending >= _MOST_IN_FLIGHT or (name == "auto" and trials >= _MOST_GP_TRIALS):
            return QUICK["tpe"]
        return thorough

    return choose
