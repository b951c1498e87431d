# Ung et al.'s experiments and every gallery set, with a frozen recogniser on Pointing'04:
#   posetune run minimal_poses data=faces/pointing04 recogniser.backbone=mobilefacenet.onnx
# Its 15 people are too few to train on, so all of them stay in the gallery.
# Positive pitch looks up here. That is the paper's negative pitch, a camera below the face.
name: minimal_poses
data: faces/pointing04
recogniser: {backbone: mobilefacenet.onnx}

poses:
  gallery: pitch 0
  probes: pitch -30..30
  probe_px: 16  # At full size a strong recogniser gets every probe right from one photo.

tables:
  - label: "Table 2: all poses in the gallery"
    gallery: pitch -30..30
    probes: pitch -30..30
    rows: [{probes: bins}]

  - label: "Table 3: yaw by yaw"
    gallery: pitch -30..30
    probes: pitch -30..30
    rows:
      - probes: bins
      - probes: yaw -45..45
      - probes: yaw -45..-15, 15..45
      - probes: yaw -45..-22.5, 22.5..45
      - probes: yaw -45, 0, 45
    columns: [{gallery: bins}]
    both_ways: true  # Their §3 reduces the gallery, and their Table 3 the probes.

  - label: "Table 4: fewer poses"
    gallery: pitch -30..30
    probes: pitch -30..30
    rows:
      - gallery: yaw -45..45
      - gallery: yaw -45..-15, 15..45
      - gallery: yaw -45..-22.5, 22.5..45
      - gallery: yaw -45, 0, 45
    columns: [{probes: bins}]

  - label: "Are the paper's three poses uniform across yaw?"
    gallery: yaw -45, 0, 45 pitch -30..30
    probes: pitch -30..30
    rows:
      - probes: yaw -45..45
      - probes: yaw -90..<-45, 45<..90

  - label: "Table 5: pitch"
    probes: yaw -45, 0, 45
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
    rows:
      - gallery: yaw -45, 0, 45
      - {gallery: "yaw -45, 0", mirrors: true}
      - {gallery: "yaw 0, 45", mirrors: true}
    columns: [{probes: bins}]

  - label: "Table 7: one photo a yaw"
    gallery: pitch 0..30
    probes: pitch -30..30
    one_photo_a_yaw: true
    rows:
      - gallery: yaw -45..45
      - gallery: yaw -45..-22.5, 22.5..45
      - gallery: yaw -45, 0, 45
      - {gallery: "yaw 0, 45", mirrors: true}
      - {gallery: "yaw -45, 0", mirrors: true}
