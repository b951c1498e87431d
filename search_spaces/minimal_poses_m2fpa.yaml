# Ung et al.'s Tables 2 to 7 with their own settings. It needs M2FPA and InsightFace's iResNet-50:
#   posetune run minimal_poses_m2fpa data=faces/m2fpa recogniser.backbone=backbone.pth
# Positive pitch looks up here. That is the paper's negative pitch, a camera below the face.
name: minimal_poses_m2fpa
data: faces/m2fpa
split: {test: 0.293, folds: 1}  # 67 of 229 people.
recogniser: {backbone: backbone.pth}
finetuning: {layers: last, optimiser: sgd, learning_rate: 0.1, batch_size: 16, epochs: 10}
sampling: {probes: 1, gallery: 15, repeats: 5}

poses:
  gallery: pitch -30..30
  probes: pitch -30..30
  by: yaw

tables:
  - label: "Table 2: all poses in the gallery"
    gallery: pitch -30..30
    probes: pitch -30..30
    training: gallery
    rows: [{probes: bins}]

  - label: "Table 3: yaw by yaw"
    gallery: pitch -30..30
    probes: pitch -30..30
    training: probes
    rows:
      - probes: bins
      - probes: yaw -45..45
      - probes: yaw -45..-15, 15..45
      - probes: yaw -45..-22.5, 22.5..45
      - probes: yaw -45, 0, 45
    columns: [{gallery: bins}]
    both_ways: true  # Their §3 reduces the gallery, and their Table 3 the probes.

  - label: "Table 4: 9, 8, 6 and 3 poses"
    gallery: pitch -30..30
    probes: pitch -30..30
    training: gallery
    rows:
      - gallery: yaw -45..45
      - gallery: yaw -45..-15, 15..45
      - gallery: yaw -45..-22.5, 22.5..45
      - gallery: yaw -45, 0, 45
    columns: [{probes: bins}]

  - label: "Table 5: pitch"
    probes: yaw -45, 0, 45
    training: yaw -45, 0, 45 pitch -30..30
    rows:
      - {gallery: pitch -30..30, probes: pitch 30}
      - {gallery: pitch -30..30, probes: pitch -30}
      - {gallery: pitch -30..0, probes: pitch 30}
      - {gallery: pitch -30..0, probes: pitch -30}
      - {gallery: pitch 0..30, probes: pitch 30}
      - {gallery: pitch 0..30, probes: pitch -30}
    columns: [{gallery: bins}]

  - label: "Table 6: a mirror in place of the other side"
    gallery: pitch 0..30
    probes: pitch 0..30
    training: pitch 0..30
    rows:
      - training: yaw -45, 0, 45
      - {training: "yaw -45, 0", training_mirrors: true}
      - {training: "yaw 0, 45", training_mirrors: true}
    columns:
      - gallery: yaw -45, 0, 45
      - {gallery: "yaw -45, 0", mirrors: true}
      - {gallery: "yaw 0, 45", mirrors: true}

  - label: "Table 7: one photo a yaw"
    gallery: pitch 0..30
    probes: pitch -30..30
    training: gallery
    one_photo_a_yaw: true
    rows:
      - gallery: yaw -45..45
      - gallery: yaw -45..-22.5, 22.5..45
      - gallery: yaw -45, 0, 45
      - {gallery: "yaw 0, 45", mirrors: true, training_mirrors: true}
      - {gallery: "yaw -45, 0", mirrors: true, training_mirrors: true}
