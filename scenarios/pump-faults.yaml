# Eight pumps on a factory's Wi-Fi learn to name rare faults, from synthetic sensor logs with gaps.
data:
  source: pump_faults.py:readings    # or a file of yours, with the same keys below
  label: state
  window: {length: 64, step: 48, time: time_s}
  missing: {fill: interpolate}
  partition: {kind: column, column: pump}
model: {kind: pump_faults.py:Net, decoder: none, args: {width: 8, kernel: 7}}
train: {rounds: 30, class_weights: balanced}
target: {metric: macro_f1, value: 0.85}
stop: {target: true}
devices: {profile: esp32-s3}
nodes:
  hub: {profile: raspberry-pi-4}
network:
  preset: wifi-factory
  topology: {kind: star, nodes: 8, radius: 30 m}
schemes: [fl, {kind: sl, cut: 2}, raw, local]
tune:
  train.lr: [1e-2, 3e-2]
sweep:
  seed: [0, 1, 2]
