from poseface.training.stopping import best_epoch, has_converged
from support.makers import history


def test_patience_counts_from_the_best_trained_epoch():
    epochs = history(0.9, 0.5, 0.7, 0.7, 0.6)
    assert best_epoch(epochs) == 2
    assert [has_converged(epochs[: end + 1], 9, 2) for end in range(5)] == [False] * 4 + [True]
    assert has_converged(epochs[:3], epochs=2, patience=9)
