data: [other, rendered]
rendered: {people: 20, frontal_views: 2, turned_views: 4}
split: {test: 0.5, folds: 1, validation: 0.3}
embedding: {width: 0.125, image_size: 24, epochs: 5, batch_size: 16, precision: float32}
reconstruction: {gamma_self: {loguniform: [1e-5, 1]}, epochs: 2, fewest_steps: 1, precision: float32}
search: {trials: 2}
ablation:
  seeds: 2
  variants:
    MSMT+SR: {}
    SS-FT: {embedding.sources: others_then_target, reconstruction: none}
    L2: {reconstruction: {gamma_self: 0, gamma_cross: 0, gamma_pair: 0.01}}
    N-pair: {embedding.loss: npair}
    frozen: {embedding: {backbone: model.onnx, loss: cosface, embedding_size: 256}}
