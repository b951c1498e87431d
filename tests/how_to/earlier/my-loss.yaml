# my-loss.yaml
data: rendered
split: {test: 0.25, folds: 1}
embedding: {width: 0.5, image_size: 40, epochs: 10, batch_size: 32, learning_rate: 2e-3}
reconstruction:
  gamma_self: {loguniform: [1e-5, 1]}
  gamma_cross: {loguniform: [1e-5, 1]}
search: {trials: 8, random_trials: 5}

ablation:
  seeds: 3
  baseline: MSMT+SR
  variants:
    MSMT+SR: {}  # The paper's method, with softmax.
    mine: {embedding.loss: "my_loss:Smoothed"}
