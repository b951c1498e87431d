# A pose study with no data: synthetic heads, photographed twice at 7 yaws and 3 pitches.
name: pose_demo
data: rendered
rendered: {people: 60, grid_deg: 30, max_pitch_deg: 30}
split: {test: 0.25, folds: 1, validation: 0.33}
recogniser: {backbone: casia, width: 0.5, image_size: 32}
poses: {}
finetuning: {layers: all, epochs: 8, batch_size: 32, learning_rate: 2e-3, scale: 16, margin_rad: 0.2}
search: {trials: 10, max_poses: 3}
