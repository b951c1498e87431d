# Which terms of Peng et al.'s two losses earn their place. Synthetic heads have every label:
#   posetune run leave_one_out
name: leave_one_out
data: rendered
rendered: {people: 80}
split: {test: 0.25, folds: 1}

embedding:
  backbone: casia
  width: 0.5
  image_size: 40
  epochs: 10
  batch_size: 32
  learning_rate: 2e-3
  decay_epochs: 7

reconstruction:
  gamma_self: {loguniform: [1e-3, 1]}
  gamma_cross: {loguniform: [1e-3, 1]}
  learning_rate: {loguniform: [1e-4, 3e-3]}
  epochs: 15
  patience: 3

search: {trials: 8, random_trials: 5}

ablation:
  seeds: 3
  leave_out:
    pose supervision: {embedding.lambda_pose: 0}
    landmark supervision: {embedding.lambda_landmarks: 0}
    self reconstruction: {reconstruction.gamma_self: 0}
    cross reconstruction: {reconstruction.gamma_cross: 0}
