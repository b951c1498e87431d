# The demo with a fixed first stage, for tests of a search that only trains heads.
name: demo
data: rendered
rendered: {people: 400}
split: {test: 0.2, folds: 3, max_development: 64}

embedding:
  backbone: casia
  width: 0.5
  image_size: 40
  epochs: 10
  batch_size: 32
  learning_rate: 2e-3
  decay_epochs: 7

reconstruction:
  method: {choice: [reconstruction, whitening]}
  alpha: {loguniform: [0.01, 10]}
  gamma_identity: 1
  gamma_self: {loguniform: [1e-3, 1]}
  gamma_cross: {loguniform: [1e-3, 1]}
  gamma_pair: {loguniform: [1e-3, 1]}
  learning_rate: {loguniform: [1e-4, 3e-3]}
  epochs: 15
  patience: 3

search: {trials: 20, random_trials: 8}
