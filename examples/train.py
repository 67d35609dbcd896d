"""Trains a network with one hidden layer on breast_cancer.csv, and scores it on one fold.

This is an ordinary training script, which knows nothing of Tenfold. network.yaml tunes it.
"""

import argparse
from pathlib import Path

import numpy as np

FOLDS, BATCH = 5, 32

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.03)
parser.add_argument("--hidden", type=int, default=16)
parser.add_argument("--decay", type=float, default=1e-4)
parser.add_argument("--epochs", type=int, default=40)
parser.add_argument("--fold", type=int, default=0, help="from 5 on, the rows are shuffled anew")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--out", type=Path, help="a folder for checkpoints, to go on from")
args = parser.parse_args()

table = np.loadtxt(Path(__file__).with_name("breast_cancer.csv"), delimiter=",", skiprows=1)
repeat, fold = divmod(args.fold, FOLDS)
is_test = np.random.default_rng(repeat).permutation(len(table)) % FOLDS == fold
x, y = table[:, :-1], table[:, -1]
x = (x - x[~is_test].mean(axis=0)) / x[~is_test].std(axis=0)

rng = np.random.default_rng(args.seed)
net = {
    "w1": rng.normal(0, x.shape[1] ** -0.5, (x.shape[1], args.hidden)),
    "b1": np.zeros(args.hidden),
    "w2": rng.normal(0, args.hidden**-0.5, args.hidden),
    "b2": np.zeros(1),
}


def forward(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden units, and the log odds of a benign tumour."""
    hidden = np.tanh(rows @ net["w1"] + net["b1"])
    return hidden, hidden @ net["w2"] + net["b2"]


def train_one_epoch(epoch: int) -> None:
    order = np.random.default_rng([args.seed, epoch]).permutation(np.flatnonzero(~is_test))
    for batch in np.array_split(order, len(order) // BATCH):
        hidden, odds = forward(x[batch])
        error = ((1 + np.tanh(odds / 2)) / 2 - y[batch]) / len(batch)
        back = np.outer(error, net["w2"]) * (1 - hidden**2)
        slopes = {
            "w1": x[batch].T @ back,
            "b1": back.sum(0),
            "w2": error @ hidden,
            "b2": error.sum(),
        }
        for name, slope in slopes.items():
            net[name] -= args.lr * (slope + args.decay * net[name])


done = 0
if args.out and (args.out / "last.npz").exists():
    net = dict(np.load(args.out / "last.npz"))
    done = int(net.pop("epoch"))
    print(f"Going on after epoch {done}")

for epoch in range(done + 1, args.epochs + 1):
    train_one_epoch(epoch)
    odds = forward(x[is_test])[1]
    print(f"epoch {epoch} val_loss {np.mean(np.logaddexp(0, odds) - y[is_test] * odds):.6f}")
    if args.out:
        # Written aside and renamed, so that the checkpoint is whole whenever the script is killed.
        np.savez(args.out / "next.npz", epoch=epoch, **net)
        (args.out / "next.npz").replace(args.out / "last.npz")
