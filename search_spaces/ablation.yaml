# The ablation table of Peng et al.'s §5.4 on two small sets, sized for two cores:
#   posetune run ablation 'data=[faces/pointing04, faces/london]'
name: ablation
data: [faces/pointing04, faces/london]
split: {test: 0.2, folds: 1, validation: 0.25}

embedding:
  backbone: timm/resnet18.a1_in1k
  image_size: 64
  poses: pitch -15..15  # Else Pointing'04's 15 people would outweigh London's 78 by far.
  epochs: 5
  batch_size: 64
  learning_rate: 1e-3
  decay_epochs: 4

reconstruction:
  gamma_self: {loguniform: [1e-3, 1]}
  gamma_cross: {loguniform: [1e-3, 1]}
  learning_rate: {loguniform: [1e-4, 3e-3]}
  epochs: 20
  patience: 4

search: {trials: 12, random_trials: 6}

ablation:
  seeds: 3
  baseline: MSMT
  variants:
    SS:
      embedding: {sources: others, lambda_pose: 0, lambda_landmarks: 0}
      reconstruction: none
    SS-FT:
      embedding: {sources: others_then_target, lambda_pose: 0, lambda_landmarks: 0}
      reconstruction: none
    MSMT:
      reconstruction: none
    MSMT+L2:
      reconstruction: {gamma_self: 0, gamma_cross: 0, gamma_pair: {loguniform: [1e-3, 1]}}
    MSMT+whitening:
      reconstruction: {method: whitening, alpha: {loguniform: [0.01, 100]}}
    MSMT+SR: {}
    MSMT-npair:
      embedding: {loss: npair}
      reconstruction: none
    MSMT-npair+SR:
      embedding: {loss: npair}
