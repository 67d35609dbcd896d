"""The samplers' and pruners' figures, each beside its goal.

    python -m benchmarks.samplers regret SUITE [--rows auto tpe ...] [--set development]
    python -m benchmarks.samplers terms SUITE [--terms stall noise ...]
    python -m benchmarks.samplers cost

They need the `bench` extra. SUITE is the tuning suite's folder, which is kept apart. Develop
against the development set, and run the confirmation set only to publish a figure.
"""

import argparse
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.samplers import cost, folds, growing, problems, regret, terms, warm_starts
from benchmarks.samplers.goals import print_table
from benchmarks.samplers.trade_offs import regret as trade_offs

ROWS = {
    **{name: row.goals_on for name, row in regret.ROWS.items()},
    "grown": growing.goals_on,
    "start_from": warm_starts.goals_on,
    **{row: partial(trade_offs.goals_on, row) for row in ("objectives", "constraint")},
    "folds": folds.goals_on,
}
"""Functions from the suite's folder, a set's name and a number of seeds to lines of the table."""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    table = commands.add_parser("regret", help="regret beside the peers', and the goals")
    table.add_argument("suite", type=Path)
    table.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    table.add_argument("--set", choices=problems.SETS, default="confirmation")
    table.add_argument("--seeds", type=int, default=10)
    worth = commands.add_parser("terms", help="what each term of the GP's score is worth")
    worth.add_argument("suite", type=Path)
    worth.add_argument("--terms", nargs="+", choices=terms.TERMS, default=list(terms.TERMS))
    worth.add_argument("--seeds", type=int, default=2)
    commands.add_parser("draw", help="draw the two sets again").add_argument("suite", type=Path)
    commands.add_parser("cost", help="CPU time of a proposal, beside Optuna's GPSampler")
    args = parser.parse_args()
    if "suite" in args and not (args.suite / "problems.py").is_file():
        parser.error(f"{args.suite} has no problems.py; give the tuning suite's folder")
    with threadpool_limits(1):
        if args.command == "regret":
            print_table(g for row in args.rows for g in ROWS[row](args.suite, args.set, args.seeds))
        elif args.command == "terms":
            print_table(terms.goals_on(args.suite, args.terms, args.seeds))
        elif args.command == "draw":
            problems.draw(args.suite)
        else:
            cost.report()


if __name__ == "__main__":
    main()
