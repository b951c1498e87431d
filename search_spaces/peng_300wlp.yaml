# Peng et al.'s Tables 2 and 5, from 300W-LP. It needs a GPU cluster, and has not met the real data:
#   posetune run peng_300wlp synthesis.shape_model=ICT-FaceKit
name: peng_300wlp
data: [faces/casia, faces/300wlp]
split: {test: 0.13, folds: 5}  # 500 of 3,837 people.
protocol: {gallery_images: 2, tables: [faces/multipie]}

embedding: {backbone: casia, epochs: 20, learning_rate: 3e-4, decay: 0.25, decay_epochs: 5}
synthesis: {step_deg: 5, max_yaw_deg: 90, share: 0.5}  # The paper gives no share.

reconstruction:
  method: {choice: [reconstruction, whitening]}  # Whitening is the baseline that γ must beat.
  alpha: {loguniform: [0.01, 100]}  # Of whitening. The settings below are reconstruction's.
  learning_rate: 1e-4
  gamma_self: {loguniform: [1e-3, 1]}
  gamma_cross: {loguniform: [1e-3, 1]}
  patience: {int: [1, 8]}

search: {trials: 48}
