# Peng et al.'s own question: does reconstruction beat simpler second stages on the same backbone?
#   posetune run second_stages
# Each variant gets the same search. There are enough test heads to resolve about one point.
name: second_stages
data: rendered
rendered: {people: 1500}
split: {test: 0.2, folds: 3, max_development: 100}
protocol: {draws: 2}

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

search: {trials: 12, random_trials: 6}

ablation:
  seeds: 1
  variants:
    reconstruction: {}
    first stage alone: {reconstruction: none}
    identity loss alone: {reconstruction: {gamma_self: 0, gamma_cross: 0}}
    L2: {reconstruction: {gamma_self: 0, gamma_cross: 0, gamma_pair: {loguniform: [1e-3, 1]}}}
    whitening: {reconstruction: {method: whitening, alpha: {loguniform: [0.01, 100]}}}
