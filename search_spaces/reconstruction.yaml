# Peng et al.'s γ search on an ImageNet ResNet-18, sized for the London set on two cores:
#   posetune run reconstruction data=faces/london
name: reconstruction
data: faces/london
split: {test: 0.2, folds: 5}

embedding:
  backbone: timm/resnet18.a1_in1k
  epochs: 8
  batch_size: 32

reconstruction:
  gamma_identity: 1  # Under Adam only the ratios matter.
  gamma_self: {loguniform: [1e-5, 1]}
  gamma_cross: {loguniform: [1e-5, 1]}
  learning_rate: {loguniform: [3e-5, 3e-3]}
  patience: {int: [1, 8]}
  epochs: {int: [5, 40]}
  batch_size: 64

search: {trials: 48}
