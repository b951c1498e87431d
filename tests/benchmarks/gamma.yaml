# 128 training people a fold, and 1,536 pairs. Every trial trains all ten epochs unless it is pruned.
# The trunks train for one epoch. After six, the heads have nothing left to gain, whatever the γ.
data: rendered
rendered: {people: 250}
split: {test: 0.36, folds: 5}
embedding: {backbone: casia, width: 0.25, image_size: 32, epochs: 1, batch_size: 32, learning_rate: 2e-3}
reconstruction:
  gamma_self: {loguniform: [1e-5, 1]}
  gamma_cross: {loguniform: [1e-5, 1]}
  learning_rate: {loguniform: [3e-5, 3e-3]}
  epochs: 10
  patience: 10
  fewest_steps: 1
