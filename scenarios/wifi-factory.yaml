# Twenty sensors share one Wi-Fi channel in a factory hall. What do RTS/CTS and OFDMA save?
data:
  source: digits
  views: {kind: noisy, std: [0.6, 0.8, 1, 1.2]}
model: {kind: mlp, hidden: [64], latent: 8, decoder_hidden: [32]}
train: {optimizer: adam, lr: 1e-2, batch_size: 32, rounds: 25}
target: {metric: accuracy, value: 0.8}
devices: {speed: 1 GFLOP/s}
network:
  preset: wifi-factory
  topology: {kind: star, nodes: 20, radius: 40 m}    # the hub is the access point, under the roof
nodes:
  hub: {speed: 10 GFLOP/s}
schemes: [inl, fl, sl, {kind: ce-gatta, graph: ring}]
sweep:
  access:
    contention: {network.radio.phy.rts: false}
    rts: {network.radio.phy.rts: true}
    ofdma: {network.radio.phy.ofdma: true}
