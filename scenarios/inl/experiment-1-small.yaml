# The INL paper's experiment 1, on a tenth of CIFAR-10 at half the resolution.
extends: experiment-1.yaml
data: {limit: {train: 5000, test: 2000}, downsample: 2}
model: {channels: [16, 32], hidden: [], latent: 32, decoder_hidden: [64]}
train: {batch_size: 50, rounds: 10, lr_decay: 0.9}
target: {value: 0.4}
tune:
  train.lr: [1e-3, 3e-3, 1e-2, 3e-2]
