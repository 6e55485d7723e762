# Six base stations locate a terminal from its signal strength, the INL paper's motivating task.
# The score is the error of the position, in metres.
data: {source: {kind: localization}}
model: {kind: mlp, hidden: [32], latent: 4, decoder_hidden: [64, 64]}
train: {optimizer: adam, lr: 3e-3, batch_size: 64, rounds: 10}
network:
  topology: {kind: star, nodes: 6}
  link: {capacity: 1 Mbps, latency: 2 ms}
schemes: [inl, fl, sl, raw]
