"""A metric without each block of rows in turn, from sums by block and not a pass for each block.

`blocks` numbers each row's block from 0. The result is NaN where the other rows give no value.
"""

import numpy as np

from tenfold_ml.metrics.forms import Array


@np.errstate(invalid="ignore", divide="ignore")
def means(values: Array, weights: Array, blocks: Array) -> Array:
    """The weighted mean of a score for each row."""
    return np.asarray(_outside(blocks, values * weights) / _outside(blocks, weights))


@np.errstate(invalid="ignore", divide="ignore")
def aucs(y: Array, scores: Array, weights: Array, blocks: Array) -> Array:
    """The area under the ROC curve.

    That is the share of the pairs of a positive and a negative row in which the positive scores
    higher, where a tie counts half. Leaving out a block takes away the pairs that it has a row in.
    """
    order = np.argsort(scores)
    scores, blocks = scores[order], blocks[order]
    positive = weights[order] * y[order]
    negative = weights[order] - positive
    won = positive * _weight_below(scores, negative)
    lost = negative * _weight_below(scores[::-1], positive[::-1])[::-1]
    # In 16 bits, numpy sorts by radix. Each block's rows stay in the order of their scores.
    by_block = np.argsort(blocks.astype(np.uint16), kind="stable")
    within = [
        positive[rows] @ _weight_below(scores[rows], negative[rows])
        for rows in np.split(by_block, np.bincount(blocks).cumsum()[:-1])
    ]
    pairs = _outside(blocks, positive) * _outside(blocks, negative)
    in_order = _outside(blocks, won) - np.bincount(blocks, lost) + within
    return np.where(pairs > 0, in_order / pairs, np.nan)


def _outside(blocks: Array, values: Array) -> Array:
    """For each block, the sum of the values in all others."""
    sums = np.bincount(blocks, values)
    return np.asarray(~np.eye(len(sums), dtype=bool) @ sums)


def _weight_below(scores: Array, weights: Array) -> Array:
    """For each of the sorted scores, the weight before it. Its ties count half."""
    level = np.append(0, scores[1:] != scores[:-1]).cumsum()
    tied = np.bincount(level, weights)
    return np.asarray((tied.cumsum() - tied / 2)[level])
