# Four sites fine-tune a pretrained ResNet-18 over broadband: FL against SL at three cuts.
# It needs `pip install transformers`, and downloads the model (47 MB) and CIFAR-10.
data:
  source: cifar10
  limit: {train: 300, test: 150}
  resize: 64
  standardize: imagenet
model: {kind: transformers, name: microsoft/resnet-18}
train: {optimizer: adam, lr: 3e-4, batch_size: 25, rounds: 2}
devices: {profile: jetson-nano}
nodes:
  hub: {profile: a100}
network:
  preset: wan
  topology: {kind: star, nodes: 4}
schemes:
  - fl
  - {kind: fl, name: fl-head, model: {freeze: resnet}, train: {lr: 1e-2}}
  - {kind: sl, name: sl-stem, cut: resnet.embedder}
  - {kind: sl, name: sl-stage2, cut: resnet.encoder.stages.1}
  - {kind: sl, name: sl-stage3, cut: resnet.encoder.stages.2}
