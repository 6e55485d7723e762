# The INL paper's experiment 2 at its size: every node has its own view of all of CIFAR-10.
extends: experiment-1.yaml
data: {layout: views}
schemes: [inl, fl, sl]
