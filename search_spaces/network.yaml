# Searches the whole network's training, from posetune's plain defaults. Poor trials are pruned early:
#   posetune run network data=faces/london [search.minutes=50]
name: network
data: faces/london
split: {test: 0.2, folds: 1, validation: 0.35}

synthesis: {step_deg: 15, share: {choice: [0, 0.3]}}

embedding:
  backbone: timm/resnet18.a1_in1k
  epochs: 21
  early_scale: 0.57  # The first 14 epochs train on 64 px images.
  symmetric: {choice: [false, true]}
  loss: {choice: [softmax, cosface]}
  batch_size: {choice: [16, 32, 128]}
  learning_rate: {loguniform: [2e-4, 3e-3]}
  schedule: {choice: [step, cosine]}

reconstruction:
  method: whitening
  alpha: {loguniform: [0.01, 10]}

search:
  minutes: 50
  random_trials: 8
  start: {synthesis.share: 0}
