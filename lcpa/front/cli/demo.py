"""`lcpa demo`: a proved scorecard with no files needed."""

from __future__ import annotations

from argparse import Namespace

from sklearn.datasets import load_breast_cancer

from lcpa.front.cli.console import Exit
from lcpa.front.cli.fitting import Fitting
from lcpa.front.cli.inputs import Labels, check_outputs
from lcpa.front.features.options import Binning

TITLE = "Wisconsin breast cancer data (Wolberg, Street, Mangasarian), split near its medians"


def run(args: Namespace) -> Exit:
    """Fit the diagnostic breast cancer table that comes with scikit-learn."""
    check_outputs(args)
    data = load_breast_cancer()
    malignant = data.target_names[data.target] == "malignant"
    labels = Labels("diagnosis", slice(None), malignant, ("malignant",), ("benign",), None, ())
    columns = dict(zip(map(str, data.feature_names), data.data.T, strict=True))
    return Fitting(TITLE, columns, labels, {"binarize": Binning(bins=2)}).run(args, {})
