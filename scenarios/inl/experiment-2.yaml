# The INL paper's experiment 2 at its size: every node has its own view of all of CIFAR-10.
# This is a job for a cluster. On one computer, start with inl/experiment-2-small.
extends: experiment-1.yaml
data: {layout: views}
schemes: [inl, fl, sl]
