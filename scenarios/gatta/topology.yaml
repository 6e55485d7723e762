# The GATTA paper's topology table at its size: random graphs and a ring, on FEMNIST, five seeds.
# This is a job for a cluster. On one computer, start with gatta/topology-small.
extends: writer-skew.yaml
schemes:
  - {kind: gatta, mu: 0.7}
  - {kind: ce-gatta, mu: 0.7, tau: 1}
  - repdl
  - dsgd
  - dsgd-ft
  - d2
  - gt-dsgd
  - fl
  - local
sweep:
  data.partition.per_node: null
  network.topology:
    100 at 0.05: {kind: erdos-renyi, nodes: 100, p: 0.05}
    100 at 0.2: {kind: erdos-renyi, nodes: 100, p: 0.2}
    50 at 0.2: {kind: erdos-renyi, nodes: 50, p: 0.2}
    150 at 0.2: {kind: erdos-renyi, nodes: 150, p: 0.2}
    ring of 50: {kind: ring, nodes: 50}
  seed: [0, 1, 2, 3, 4]
