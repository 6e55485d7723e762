# Which scheme reaches 90% on digits soonest, at each link capacity and on each topology?
data:
  source: digits
  views: {kind: noisy, std: [0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
model: {kind: mlp, hidden: [64], latent: 16, decoder_hidden: [32]}
train: {optimizer: adam, lr: 1e-2, batch_size: 32, rounds: 20}
target: {metric: accuracy, value: 0.9}
stop: {target: true}
devices: {speed: 1 GFLOP/s, step_overhead: 0, codec_time: 0}
network:
  preset: ideal    # no TCP
  link: {latency: 1 ms}
schemes: [inl, fl, sl, ce-gatta, local, raw]
tune: auto
repeat: {until: decided}
sweep:
  network.link.capacity: {from: 100 kbps, to: 1 Gbps, points: 9, scale: log}
  network.topology:
    star: {kind: star, nodes: 6}
    complete: {kind: complete, nodes: 6}
    ring: {kind: ring, nodes: 6}
    line: {kind: line, nodes: 6}
