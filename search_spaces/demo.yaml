# A whole study in about two minutes on two cores, with no data: the faces are synthetic heads.
name: demo
data: rendered
rendered: {people: 80}
split: {test: 0.2, folds: 3}

embedding:
  backbone: casia
  width: 0.5
  image_size: 40
  epochs: 10
  batch_size: 32
  learning_rate: 2e-3
  decay_epochs: 7

reconstruction:
  gamma_identity: 1  # Under Adam only the ratios matter.
  gamma_self: {loguniform: [1e-5, 1]}
  gamma_cross: {loguniform: [1e-5, 1]}
  learning_rate: {loguniform: [1e-4, 3e-3]}
  patience: {int: [1, 6]}
  epochs: {int: [5, 20]}

search: {trials: 20, random_trials: 8}
