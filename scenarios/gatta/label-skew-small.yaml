# Label skew with 16 agents, a small CNN, and CIFAR-10 at half the resolution.
extends: label-skew.yaml
data: {limit: {train: 2400, test: 1000}, downsample: 2}
model: {kind: cnn, channels: [16, 32], latent: 64, activation: elu}
train: {batch_size: 32, rounds: 30}
scoring: {every_rounds: 3}
target: {value: 0.55}
network:
  topology: {nodes: 16}
tune:
  train.lr: [3e-4, 1e-3, 3e-3, 1e-2]
sweep:
  seed: [0, 1, 2]
