# More seeds for the close contest of experiment 1, between INL's and SL's bits to 45%.
extends: experiment-1-small.yaml
train: {lr: 1e-2}    # which tuning chose there for both
stop: {target: true}
schemes: [inl, sl]
tune: false
sweep:
  seed: {from: 4, to: 11}
