# INL, FL, SL, CE-GATTA and two baselines on digits, over TCP in a public 5G cell.
# One seed and one learning rate keep it quick; add `tune: auto` and `repeat: {}` before you quote a winner.
seed: 0
data:
  source: digits
  views: {kind: noisy, std: [0.4, 0.6, 0.8, 1, 1.2]}    # a noisy copy for each node
model: {kind: mlp, hidden: [64], latent: 16, decoder_hidden: [32]}
train: {optimizer: adam, lr: 3e-3, batch_size: 32, rounds: 20}    # a round is a pass over the data
target: {metric: accuracy, value: 0.9}
devices: {speed: 1 GFLOP/s}
network:
  preset: 5g-urban    # or 5g-private, or ideal
  topology: {kind: star, nodes: 5, radius: 200 m}    # the hub is behind the base station
nodes:
  hub: {speed: 10 GFLOP/s}
schemes: [inl, fl, sl, ce-gatta, local, raw]    # local learns alone; raw uploads the data
