# A whole study in two to four minutes on two cores, with no data: the faces are synthetic heads.
name: demo
data: rendered
rendered: {people: 500}
split: {test: 0.2, folds: 3, max_development: 64}  # The other 436 heads can confirm a small gain.

embedding:
  backbone: casia
  width: 0.5
  image_size: 40
  epochs: 10
  learning_rate: 2e-3
  decay_epochs: 7
  loss: {choice: [softmax, cosface]}  # The search starts from softmax, in batches of 32.
  batch_size: {choice: [32, 16]}

reconstruction:
  method: {choice: [reconstruction, whitening]}  # Whitening is the baseline that γ must beat.
  alpha: {loguniform: [0.01, 10]}  # Of whitening. The settings below are reconstruction's.
  gamma_identity: 1  # Under Adam only the ratios matter.
  gamma_self: {loguniform: [1e-3, 1]}
  gamma_cross: {loguniform: [1e-3, 1]}
  gamma_pair: {loguniform: [1e-3, 1]}
  learning_rate: {loguniform: [1e-4, 3e-3]}
  epochs: 15
  patience: 3

search: {trials: 20, random_trials: 8}
