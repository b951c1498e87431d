data: rendered
rendered: {people: 20, grid_deg: 45, max_pitch_deg: 0}
split: {test: 0.5, folds: 2}
recogniser: {backbone: model.onnx}
poses: {probe_px: 8, tolerance: 0.1}
finetuning: {epochs: 3, learning_rate: 1e-2, precision: float32}
reconstruction: {epochs: 2, fewest_steps: 1, distant_peers: false, gamma_self: {loguniform: [1e-5, 1]}, learning_rate: 1e-2, precision: float32}
search: {trials: 6, max_poses: 3}
tables:
  - label: Mirrors
    training: gallery
    rows: [{gallery: "0, 45", mirrors: true, training_mirrors: true}, {gallery: "-45..45"}]
    columns: [{probes: bins}]
