# The topology table with 16 agents on turned Fashion-MNIST, five seeds.
extends: feature-skew-small.yaml
scoring: {every_rounds: 20}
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
  data.partition.rotation_deg: null
  network.topology:
    dense: {kind: erdos-renyi, nodes: 16, p: 0.6}
    sparse: {kind: erdos-renyi, nodes: 16, p: 0.2}
    ring: {kind: ring, nodes: 16}
  seed: [0, 1, 2, 3, 4]
