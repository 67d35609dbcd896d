"""Times each feature through each interface, beside what a user would do instead.

    python -m benchmarks.interfaces [ROW ...] [--sizes small large tenfold] [--seed N] [--list]

A ROW is any part of a row's name, such as `predict`, `command` or "export http". Inputs are
drawn from the seed, so a new seed gives inputs that nothing was tuned on. CPU time is that of
every process involved: client, server, workers and browser. Memory is the peak of their resident
memory, above what they held before. A command's peer is a new Python process too; other peers run
in this one, after a warm-up. Work that takes under 0.2 s is repeated, and its mean is given.
"""

import argparse
import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"  # before numpy loads: threads that spin would count as work

from benchmarks.interfaces.inputs import SIZES, Inputs, running_service  # noqa: E402
from benchmarks.interfaces.meter import measure  # noqa: E402
from benchmarks.interfaces.rows import ROWS, Row  # noqa: E402


def print_row(row: Row, inputs: list[Inputs]) -> None:
    if row.interface != "command":
        row.ours(inputs[0])
        row.run_peer(inputs[0])
    earlier = None
    for each in inputs:
        ours = measure(row.ours, each)
        peer = measure(row.run_peer, each) if row.peer else None
        cells = [row.feature, row.interface, f"{getattr(each.size, row.unit):,} {row.unit}"]
        cells += [f"{ours.seconds:.3f}", f"{ours.megabytes:.0f}"]
        cells += [f"{ours.seconds / earlier.seconds:.1f}×" if earlier else ""]
        cells += [f"{peer.seconds:.3f}", f"{peer.megabytes:.0f}"] if peer else ["", ""]
        cells += [f"{ours.seconds / peer.seconds:.2f}×" if peer else ""]
        print("|", " | ".join(cells), "|", flush=True)
        earlier = ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rows", nargs="*", default=[""], metavar="ROW")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--list", action="store_true", help="Only name the rows.")
    options = parser.parse_args()
    rows = [row for row in ROWS if any(part.lower() in row.name for part in options.rows)]
    if not rows:
        parser.error("No row has such a name. --list names the rows.")
    if options.list:
        print(*(row.name for row in rows), sep="\n")
        return
    print("| Feature | Interface | Input | CPU s | MB | Growth | Peer's s | Peer's MB | Ratio |")
    print("|---" * 9 + "|")
    with running_service() as service:
        inputs = [Inputs(service, SIZES[name], options.seed) for name in options.sizes]
        for row in rows:
            for each in inputs:
                each.prepare(row.needs)
            print_row(row, inputs)


if __name__ == "__main__":
    main()
