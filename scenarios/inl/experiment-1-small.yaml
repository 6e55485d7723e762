# The INL paper's experiment 1, on CIFAR-10 at half the resolution, with a narrower VGG.
# As at full size, an epoch costs INL about 1.4 times the bits that it costs FL.
# It takes over an hour on two cores.
extends: experiment-1.yaml
data: {limit: {test: 2000}, downsample: 2}
model: {channels: [16, 32], hidden: [384], latent: 32, decoder_hidden: [128], dropout: 0.3}
train: {rounds: 10, lr_decay: 1, lr_schedule: cosine}
target: {value: 0.45}
schemes: [inl, fl, sl]
tune:
  seeds: 2
  train.lr: [1e-3, 3e-3, 1e-2, 3e-2]
  with: {data.limit.train: 8000, scoring.every_rounds: 10}
sweep:
  seed: [0, 1, 2, 3]
