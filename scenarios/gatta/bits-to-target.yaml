# The GATTA paper's bits to a target at its size, with the time that they take over the air.
# This is a job for a cluster. On one computer, start with gatta/bits-to-target-small.
extends: label-skew.yaml
network:
  link: null
  radio: {bandwidth: 100 MHz, pathloss: indoor, phy: shannon}
rank_by: bits_to_target
schemes: [gatta, ce-gatta, thin-gatta, dsgd]
sweep:
  data.partition.per_node: null
  classes:
    three: {data.partition.per_node: 3, target.value: 0.79}
    four: {data.partition.per_node: 4, target.value: 0.75}
    five: {data.partition.per_node: 5, target.value: 0.72}
