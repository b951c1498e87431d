data: rendered
rendered: {people: 20, frontal_views: 2, turned_views: 4}
split: {test: 0.3, folds: 2}
synthesis: {share: 0.25, step_deg: 60}
embedding: {width: 0.125, image_size: 24, epochs: 6, batch_size: 16, precision: float32, decay_epochs: 3}
reconstruction:
  gamma_self: {loguniform: [1e-5, 1]}
  gamma_cross: {loguniform: [1e-5, 1]}
  gamma_pair: 0.01
  distant_peers: false
  learning_rate: 1e-3
  epochs: 3
  fewest_steps: 1
  batch_size: 32
  precision: float32
protocol: {probe_px: 16}
search: {trials: 3}
