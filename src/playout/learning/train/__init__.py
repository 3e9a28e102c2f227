"""The kinds of run that `train` makes, on Gymnasium environments: one seed, or several."""
