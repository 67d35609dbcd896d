# Tunes train.py, which needs no edit. Run this in as many terminals as you like:
#
#   tenfold agent network.yaml --value 'epoch (?P<step>\d+) val_loss (\S+)' -- python train.py \
#     --lr {lr} --hidden {hidden} --decay {decay} --fold {fold} --seed {seed} --out {dir}
#
# Stop one with Ctrl-C or SIGTERM, and another goes on with its run, from the checkpoint.
name: network
direction: minimize
space:
  lr: {type: float, low: 0.001, high: 1, log: true}
  hidden: {type: int, low: 4, high: 64, log: true}
  decay: {type: float, low: 0.00001, high: 0.1, log: true}
folds: 5
confirm: 5
budget: {trials: 8}
