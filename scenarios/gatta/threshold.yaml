# The GATTA paper's threshold trade-off at its size: what pruning more heads costs and saves.
# This is a job for a cluster. On one computer, start with gatta/threshold-small.
extends: label-skew.yaml
train: {lr: 1e-3}
target: {value: 0.78}
schemes:
  - {kind: ce-gatta, sweep: {tau: [0, 0.25, 1, 2, 3, 4]}}
sweep:
  data.partition.per_node: null
