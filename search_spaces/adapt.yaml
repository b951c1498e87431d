# Makes your recogniser better on distant faces, and says by how much:
#   posetune run adapt data=FACES embedding.backbone=MODEL.onnx protocol.probe_px=16
name: adapt
split: {test: 0.3, folds: 1, validation: 0.3}
adaptation:
  depth: {choice: [0.4, 0.5]}
  blend: {choice: [0.65, 0.8]}
search: {trials: 4}
