data: rendered
rendered: {people: 20, grid_deg: 45, max_pitch_deg: 0}
split: {test: 0.5, folds: 1, validation: 0.4}
recogniser: {backbone: casia, width: 0.125, image_size: 24}
poses: {}
finetuning: {layers: all, epochs: 4, optimiser: sgd, learning_rate: 1e-2, scale: 16, precision: float32}
search: {trials: 3, max_poses: 2}
