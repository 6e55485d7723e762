# The GATTA paper's feature skew at its size: 100 agents hold 2, 4 or 6 writers of FEMNIST each.
# This is a job for a cluster. On one computer, start with gatta/feature-skew-small.
data:
  source: femnist
  partition: {kind: column, per_node: 2}
  split: {test: 0.25}
model: gatta-femnist
train: {optimizer: sgd, batch_size: 128, rounds: 800}
scoring: {every_rounds: 20}
target: {metric: local_accuracy, value: 0.8}
devices: {step_overhead: 0, codec_time: 0}
network:
  preset: ideal    # as in the papers
  topology: {kind: erdos-renyi, nodes: 100, p: 0.6}
  link: {capacity: 100 Mbps, latency: 2 ms}
schemes:
  - {kind: gatta, mu: 0.7}
  - {kind: ce-gatta, mu: 0.7, tau: 1}
  - dsgd
  - fl
  - local
rank_by: local_accuracy
tune:
  seeds: 1
  train.lr: [1e-3, 1e-2, 1e-1]
sweep:
  data.partition.per_node: [2, 4, 6]
