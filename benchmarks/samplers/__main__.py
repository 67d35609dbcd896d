"""The samplers' and pruners' figures, each beside its goal.

    python -m benchmarks.samplers regret SUITE [--rows auto tpe ...] [--seeds 10]
    python -m benchmarks.samplers cost

They need the `bench` extra. SUITE is the tuning suite's folder, which is kept apart.
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.samplers import cost, regret


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    suite = commands.add_parser("regret", help="regret on the suite, beside the peers'")
    suite.add_argument("suite", type=Path)
    suite.add_argument("--rows", nargs="+", choices=regret.ROWS, default=list(regret.ROWS))
    suite.add_argument("--seeds", type=int, default=10)
    commands.add_parser("cost", help="CPU time of a proposal, beside Optuna's GPSampler")
    args = parser.parse_args()
    with threadpool_limits(1):
        if args.command == "regret":
            if not (args.suite / "score.py").is_file():
                parser.error(f"{args.suite} has no score.py; give the tuning suite's folder")
            regret.report(args.suite, args.rows, args.seeds)
        else:
            cost.report()


if __name__ == "__main__":
    main()
