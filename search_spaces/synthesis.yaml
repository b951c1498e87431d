# Does synthesis let frontal photos alone teach profiles? It is tested on other people's real ones:
#   posetune run synthesis data=faces/london [synthesis.shape_model=ICT-FaceKit]
name: synthesis
data: faces/london
split: {test: 0.2, folds: 1}

embedding:
  backbone: timm/resnet18.a1_in1k
  poses: yaw -5..5
  loss: cosface
  epochs: 20  # Each is only four steps, with views or without.
  batch_size: 32
  learning_rate: 1e-3
  decay_epochs: 16

synthesis: {step_deg: 10, share: 0.8}

ablation:
  seeds: 3
  variants:
    frontal photos: {synthesis: none, reconstruction: none}
    with synthesis: {reconstruction: none}
