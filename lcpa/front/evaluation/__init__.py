"""How well a card predicts: on labelled rows, against another card, and by folds and resamples."""
