# Peng et al.'s method on an ImageNet ResNet-18, sized for the London set on two cores:
#   posetune run reconstruction data=faces/london [synthesis.shape_model=ICT-FaceKit]
name: reconstruction
data: faces/london
split: {test: 0.2, folds: 5}

synthesis: {step_deg: 15, share: 0.3}

embedding:
  backbone: timm/resnet18.a1_in1k
  symmetric: true
  loss: cosface
  epochs: 20
  early_scale: 0.57  # The first 14 epochs train on 64 px images.
  batch_size: 32
  learning_rate: 1e-3
  decay: 0.2
  decay_epochs: 15

reconstruction:
  method: {choice: [reconstruction, whitening]}  # Whitening is the baseline that γ must beat.
  alpha: {loguniform: [0.01, 100]}  # Of whitening. The settings below are reconstruction's.
  gamma_identity: 1  # Under Adam only the ratios matter.
  gamma_self: {loguniform: [1e-3, 1]}
  gamma_cross: {loguniform: [1e-3, 1]}
  gamma_pair: {loguniform: [1e-3, 1]}
  learning_rate: {loguniform: [1e-4, 3e-3]}
  epochs: 15
  patience: 3

search: {trials: 32}
