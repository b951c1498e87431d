# The recipe of InsightFace's arcface_torch for iResNet-50 on MS1MV3, as a baseline. It needs GPUs, and
# has run only scaled down. docs/studies.md says where it differs from the original.
name: arcface_torch
data: [faces/ms1mv3, faces/multipie]  # The last table validates and tests, so it needs poses.
split: {folds: 1}

embedding:
  sources: others
  backbone: iresnet50
  embedding_size: 512
  loss: arcface
  loss_scale: 64
  loss_margin: 0.5
  lambda_pose: 0
  lambda_landmarks: 0
  mirror: true
  shift: 0

  epochs: 25
  batch_size: 1024  # 128 on each of 8 GPUs.
  optimiser: sgd
  optimiser_args: {momentum: 0.9}
  learning_rate: 0.2
  weight_decay: 5e-4
  warmup_epochs: 2
  schedule: linear
  max_grad_norm: 5

reconstruction: none
resources: {embedding: {workers: 8}}
