# The INL paper's experiment 2, on a tenth of CIFAR-10 at half the resolution.
extends: experiment-1-small.yaml
data: {layout: views}
schemes: [inl, fl, sl]
