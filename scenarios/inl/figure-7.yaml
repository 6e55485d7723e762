# The INL paper's five-node network, in which node 4 fuses what nodes 2 and 3 send it.
data:
  source: digits
  views: {kind: noisy, std: [1, 1, 1]}
model: {kind: mlp, hidden: [64], latent: 16, decoder_hidden: [32]}
train: {optimizer: adam, lr: 3e-3, batch_size: 32, rounds: 20}
scoring: {every_steps: 8}    # INL can reach the target inside a round
target: {metric: accuracy, value: 0.85}
network:
  topology:
    kind: edges
    edges: [{from: 1, to: hub}, {from: 2, to: 4}, {from: 3, to: 4}, {from: 4, to: hub}]
  relays: [4]
  link: {capacity: 1 Mbps, latency: 2 ms}
schemes:
  - {kind: inl, name: forwarded}
  - {kind: inl, name: fused, graph: tree}
  - {kind: inl, name: equation 35, graph: tree, s: 0.001}
  - {kind: inl, name: 32 bits an edge, graph: tree, budget: 32 bit}
