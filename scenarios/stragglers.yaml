# FedAvg with and without a deadline, and FedBuff, on mixed devices that sometimes straggle.
data:
  source: digits
  partition: {kind: dirichlet, alpha: 1}
model: {kind: mlp, hidden: [64], latent: 32}
train: {optimizer: sgd, batch_size: 16, rounds: 30}
target: {metric: accuracy, value: 0.9}
devices:
  speed: 100 MFLOP/s
  classes:
    sensor: {share: 0.3, speed: 20 MFLOP/s}
  stragglers: {probability: 0.1, slowdown: 10}
nodes:
  hub: {speed: 10 GFLOP/s}
network:
  topology: {kind: star, nodes: 20}
  link: {capacity: 20 Mbps, latency: 5 ms}
schemes:
  - fl
  - {kind: fl, name: deadline, deadline: 150 ms}
  - {kind: fl, name: first 15, clients_per_round: 15, over_select: 1.33}    # asks all 20
  - fedbuff
tune:
  train.lr: [0.1, 0.3, 1]
