# The INL paper's experiment 2, on CIFAR-10 at half the resolution, with a narrower VGG.
extends: experiment-1-small.yaml
data: {layout: views}
schemes: [inl, fl, sl]
