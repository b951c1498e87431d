# A search of the whole network on 96 rendered heads, which is judged on 204 others.
data: rendered
rendered: {people: 300}
split: {test: 0.2, folds: 1, validation: 0.4, max_development: 96}
embedding:
  backbone: casia
  width: 0.25
  image_size: 32
  epochs: 12
  learning_rate: {loguniform: [1e-4, 1e-2]}
  batch_size: {choice: [32, 64, 128]}
  loss: {choice: [softmax, cosface]}
  schedule: {choice: [step, cosine]}
  shift: {uniform: [0, 0.1]}
reconstruction: {method: whitening, alpha: 0.3}
search: {trials: 40}
