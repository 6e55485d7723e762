# A narrow ResNet-18 on CIFAR-10 and the paper's MLP on turned Fashion-MNIST, with 16 agents.
extends: architectures.yaml
train: {optimizer: rmsprop, batch_size: 32, rounds: 15}
scoring: {every_rounds: 5}
target: {value: 0.6}
network:
  topology: {nodes: 16}
rank_by: local_accuracy
tune:
  seeds: 1
  train.lr: [3e-4, 1e-3, 3e-3, 1e-2]
sweep:
  architecture:
    resnet18:
      data:
        source: cifar10
        limit: {train: 2400, test: 600}
        downsample: 2
        partition: {kind: labels, per_node: 3}
      model: {kind: resnet18, channels: [8, 16, 32, 64]}
    mlp:
      data:
        source: fashion-mnist
        limit: {train: 2400, test: 3200}
        partition: {kind: features, rotation_deg: 90}
      model: {kind: gatta-mlp}
      schemes.gatta.mu: 0.7
  seed: [0, 1, 2]
