"""Makes the files that the rows `objectives` and `constraint` of benchmarks.samplers read.

python -m benchmarks.samplers.trade_offs SUITE targets
python -m benchmarks.samplers.trade_offs SUITE peer [--set development] [--seeds 10]
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.samplers.problems import suite_module
from benchmarks.samplers.trade_offs import peer, problems, targets

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", type=Path)
    parser.add_argument("what", choices=["targets", "peer"])
    parser.add_argument("--set", choices=problems.SETS, default="confirmation")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    suite_module(args.suite, "problems")
    with threadpool_limits(1):
        if args.what == "targets":
            targets.find_targets()
        else:
            peer.record(problems.draw(args.set), args.seeds)
