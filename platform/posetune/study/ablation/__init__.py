"""An ablation: variants of one study, each run with the same split, seeds and budget."""
