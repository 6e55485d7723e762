# Seven access points in an indoor NR cell must name a phone's room within a deadline.
# Copy this file with `netsim init wifi-localization`, and put wifi_localization.txt beside it
# (UCI repository: Wireless Indoor Localization).
data:
  source: wifi_localization.txt
  columns: [ap1, ap2, ap3, ap4, ap5, ap6, ap7, room]
  label: room
  views: {kind: columns, groups: each}
  split: {test: 0.2}
model: {kind: mlp, hidden: [16], latent: 2, decoder_hidden: [32], activation: elu, view_dropout: 0.15}
train: {optimizer: adam, batch_size: 32, rounds: 15}
target: {metric: accuracy, value: 0.95}
devices: {speed: 100 MFLOP/s, step_overhead: 0}
nodes:
  hub: {speed: 10 GFLOP/s}
network:
  topology: {kind: star, nodes: 7, radius: 40 m}
  preset: ideal    # a best case: no TCP, the hub is in the station, and grants take 2 ms
  radio: {carrier: 3.5 GHz, bandwidth: 10 MHz, pathloss: indoor, phy: nr, tdd: DDDSU}
inference: {queries: 400, arrivals: {kind: poisson, rate: 50 Hz}, deadline: 20 ms, wait: 15 ms}
schemes: [inl, fl, sl, raw]
rank_by: accuracy
tune:
  train.lr: [3e-3, 1e-2, 3e-2]
sweep:
  failure:
    none: {events: []}
    ap1: {events: [{phase: inference, at: 0 s, node: 1, state: down}]}
    ap2: {events: [{phase: inference, at: 0 s, node: 2, state: down}]}
    ap3: {events: [{phase: inference, at: 0 s, node: 3, state: down}]}
    ap4: {events: [{phase: inference, at: 0 s, node: 4, state: down}]}
    ap5: {events: [{phase: inference, at: 0 s, node: 5, state: down}]}
    ap6: {events: [{phase: inference, at: 0 s, node: 6, state: down}]}
    ap7: {events: [{phase: inference, at: 0 s, node: 7, state: down}]}
  seed: [0, 1, 2]
