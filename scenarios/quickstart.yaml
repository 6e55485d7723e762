# INL, FL, SL, CE-GATTA and two baselines on digits, over a fading wireless cell.
seed: 0
data:
  source: digits
  views: {kind: noisy, std: [0.4, 0.6, 0.8, 1, 1.2]}
model: {kind: mlp, hidden: [64], latent: 16, decoder_hidden: [32]}
train: {optimizer: adam, lr: 3e-3, batch_size: 32, rounds: 20}
target: {metric: accuracy, value: 0.9}
devices: {speed: 1 GFLOP/s}
network:
  topology: {kind: star, nodes: 5, radius: 200 m}
  radio: {carrier: 3.5 GHz, bandwidth: 5 MHz, pathloss: umi, fading: rayleigh, slices: equal}
nodes:
  hub: {speed: 10 GFLOP/s}
schemes: [inl, fl, sl, ce-gatta, local, raw]
