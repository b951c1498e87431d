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
  batch_size: 32
  learning_rate: 1e-3
  decay: 0.2
  decay_epochs: 15

reconstruction:
  gamma_identity: 1  # Under Adam only the ratios matter.
  gamma_self: {loguniform: [1e-5, 1]}
  gamma_cross: {loguniform: [1e-5, 1]}
  gamma_pair: {loguniform: [1e-5, 1]}
  learning_rate: {loguniform: [3e-5, 3e-3]}
  patience: {int: [1, 5]}
  epochs: 15

search: {trials: 32}
