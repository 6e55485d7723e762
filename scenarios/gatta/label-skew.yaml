# The GATTA paper's label skew at its size: 100 agents hold 3, 4 or 5 classes of CIFAR-10 each.
# This is a job for a cluster. On one computer, start with gatta/label-skew-small.
data:
  source: cifar10
  partition: {kind: labels, per_node: 3}
model: gatta-cifar
train: {optimizer: rmsprop, batch_size: 128, rounds: 400}
scoring: {every_rounds: 10}
target: {metric: local_accuracy, value: 0.72}
devices: {step_overhead: 0, codec_time: 0}
network:
  preset: ideal    # as in the papers
  topology: {kind: erdos-renyi, nodes: 100, p: 0.6}
  link: {capacity: 100 Mbps, latency: 2 ms}
schemes: [gatta, ce-gatta, thin-gatta, repdl, dsgd, fl, local]
rank_by: local_accuracy
tune:
  seeds: 1
  train.lr: [1e-4, 1e-3, 1e-2]
sweep:
  data.partition.per_node: [3, 4, 5]
