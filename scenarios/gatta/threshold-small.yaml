# The threshold trade-off on the small label-skew study, at the rate that is tuned there.
extends: label-skew-small.yaml
train: {lr: 3e-3}
target: {value: 0.65}
schemes:
  - {kind: ce-gatta, sweep: {tau: [0, 0.25, 0.5, 1, 2, 4]}}
sweep:
  data.partition.per_node: null
