# Nine vehicles drive through three 5G cells. What do interference and handovers cost each scheme?
data:
  source: digits
  views: {kind: noisy, std: [0.4, 0.6, 0.8]}
model: {kind: mlp, hidden: [64], latent: 16, decoder_hidden: [32]}
train: {optimizer: adam, lr: 3e-3, batch_size: 32, rounds: 20}
target: {metric: accuracy, value: 0.85}
devices: {speed: 10 GFLOP/s}
network:
  preset: 5g-urban
  topology: {kind: cells, cells: 3, nodes: 9, layout: hexagonal, spacing: 200 m}
  radio:
    mobility: {kind: waypoint, speed: 50 km/h, radius: 200 m}
schemes: [inl, fl, sl, ce-gatta]
sweep:
  network.topology.band: [shared, separate]
  seed: [0, 1, 2]
