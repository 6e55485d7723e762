# Twenty phones adapt DistilBERT with LoRA, to tell what a dictionary's definition is about.
# It needs `pip install transformers peft` and WordNet, and downloads the model (268 MB).
data:
  source: wordnet.py:definitions
  max_tokens: 16
  limit: {train: 320, test: 120}
model:
  kind: transformers
  name: distilbert/distilbert-base-uncased
  lora: {rank: 4, targets: [q_lin, v_lin]}
train: {optimizer: adam, lr: 2e-3, batch_size: 8, rounds: 3}
devices: {profile: phone}
nodes:
  hub: {profile: a100}
network:
  preset: wan
  topology: {kind: star, nodes: 20}
schemes: [fl]
