"""Five tables as users have them, and the four binarised tables that are made from them. See download.py."""

import io
import zipfile
from collections.abc import Callable
from typing import NamedTuple
from urllib.request import urlopen

import common
import pandas as pd

GITHUB = "https://raw.githubusercontent.com"
UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
HOSPITALS = {
    "cleveland": "Cleveland",
    "hungarian": "Hungary",
    "switzerland": "Switzerland",
    "va": "VA Long Beach",
}
HEART_COLUMNS = "Age sex cp trestbps chol fbs restecg thalch exang oldpeak slope ca thal HeartDisease"
HEART_CODES = {
    "sex": {0: "Female", 1: "Male"},
    "cp": {1: "typical angina", 2: "atypical angina", 3: "non-anginal", 4: "asymptomatic"},
    "fbs": {0: "FALSE", 1: "TRUE"},
    "restecg": {0: "normal", 1: "st-t abnormality", 2: "lv hypertrophy"},
    "exang": {0: "FALSE", 1: "TRUE"},
    "slope": {1: "upsloping", 2: "flat", 3: "downsloping"},
    "thal": {3: "normal", 6: "fixed defect", 7: "reversable defect"},
}


def fetch(url: str) -> bytes:
    with urlopen(url, timeout=60) as response:
        return bytes(response.read())


def bank_marketing() -> bytes:
    with zipfile.ZipFile(io.BytesIO(fetch(f"{UCI}/00222/bank-additional.zip"))) as archive:
        return archive.read("bank-additional/bank-additional.csv")


def heart_disease() -> bytes:
    """The four hospitals in one table, with words for the codes."""
    parts = []
    for file, hospital in HOSPITALS.items():
        content = io.BytesIO(fetch(f"{UCI}/heart-disease/processed.{file}.data"))
        parts.append(pd.read_csv(content, names=HEART_COLUMNS.split(), na_values="?"))
        parts[-1].insert(2, "dataset", hospital)
    table = pd.concat(parts)
    table = table.assign(**{name: table[name].map(words) for name, words in HEART_CODES.items()})
    table.insert(0, "id", range(1, len(table) + 1))
    return table.to_csv(index=False, float_format="%g", lineterminator="\n").encode()


#: Each gives the content of a CSV file.
SOURCES: dict[str, Callable[[], bytes]] = {
    "bank_marketing": bank_marketing,
    "breast_cancer_no_header": lambda: fetch(f"{UCI}/breast-cancer-wisconsin/breast-cancer-wisconsin.data"),
    "german_credit": lambda: fetch(
        f"{GITHUB}/stedy/Machine-Learning-with-R-datasets/d75c974b0ac6733791eb254e4cfc9608195688eb/credit.csv"
    ),
    "heart_disease": heart_disease,
    "telco_churn": lambda: fetch(
        f"{GITHUB}/IBM/telco-customer-churn-on-icp4d/master/data/Telco-Customer-Churn.csv"
    ),
}


class Recipe(NamedTuple):
    """How a raw table is binarised. The thresholds are fixed, so that no change to `Binarizer` moves them."""

    source: str
    label: str
    no_event: str
    left_out: tuple[str, ...]  # columns, and categories that are rare or that repeat another column's
    cuts: dict[str, list[float]]
    separator: str = ","

    def build(self, content: bytes) -> common.Table:
        """A 0/1 column for each threshold, each category (the later of just two), and a column's blanks."""
        raw = pd.read_csv(io.BytesIO(content), sep=self.separator, dtype=str, skipinitialspace=True)
        y, columns = raw.pop(self.label) != self.no_event, {}
        for name in raw.columns.difference(self.left_out, sort=False):
            cells = raw[name]
            if name in self.cuts:
                columns |= {f"{name} >= {cut:g}": cells.map(float) >= cut for cut in self.cuts[name]}
            else:
                levels = sorted(cells.dropna().unique())
                levels = levels[1:] if cells.nunique(dropna=False) == 2 else levels
                columns |= {f"{name} = {level}": cells == level for level in levels}
            if cells.isna().any():
                columns[f"{name} is missing"] = cells.isna()
        kept = pd.DataFrame(
            {name: cells for name, cells in columns.items() if not name.endswith(self.left_out)}
        )
        return common.Table(kept.to_numpy(float), y.to_numpy(), list(kept))


RECIPES = {
    "churn": Recipe(
        "telco_churn",
        "Churn",
        "No",
        ("customerID", "No internet service", "TotalCharges is missing"),
        {
            "tenure": [2, 5, 12, 20, 30, 40, 50, 60, 70],
            "MonthlyCharges": [20, 25, 45, 60, 70, 79, 85, 95, 103],
            "TotalCharges": [100, 300, 500, 1000, 1400, 2000, 3000, 4500, 6000],
        },
    ),
    "german": Recipe(
        "german_credit",
        "default",
        "1",
        (),
        {
            "months_loan_duration": [9, 12, 15, 16, 20, 24, 30, 40],
            "amount": [1000, 1250, 1500, 1900, 2300, 2900, 3500, 5000, 7000],
            "installment_rate": [2, 3, 4],
            "residence_history": [2, 3, 4],
            "age": [24, 26, 28, 31, 34, 36, 40, 45, 55],
            "existing_credits": [2, 3, 4],
            "dependents": [2],
        },
    ),
    "cardiac": Recipe(
        "heart_disease",
        "HeartDisease",
        "0",
        ("id", "dataset", "restecg is missing", "thalch is missing"),
        {
            "Age": [40, 45, 49, 52, 55, 57, 59, 62, 66],
            "trestbps": [115, 120, 122, 126, 130, 135, 145, 150, 160],
            "chol": [85, 100, 190, 210, 225, 240, 260, 280, 300],
            "thalch": [100, 115, 125, 131, 140, 145, 155, 161, 172],
            "oldpeak": [0, 0.1, 0.5, 1, 1.5, 2, 2.5],
            "ca": [1, 2, 3],
        },
    ),
    "marketing": Recipe(
        "bank_marketing",
        "y",
        "no",
        ("duration", "marital = unknown", "education = illiterate", "default = yes", "housing = unknown"),
        {
            "age": [29, 32, 34, 36, 39, 42, 46, 50, 55],
            "campaign": [2, 3, 4, 5],
            "pdays": [999],
            "previous": [1, 2, 3],
            "emp.var.rate": [-3, -2.9, -1.8, -1.7, -1.1, -0.1, 1.1, 1.4],
            "cons.price.idx": [92.8, 93, 93.2, 93.4, 93.5, 93.95, 94, 94.4],
            "cons.conf.idx": [-47, -45, -42, -41.8, -40, -37, -36.1, -35],
            "euribor3m": [1, 1.3, 1.5, 4.5, 4.857, 4.86, 4.961, 4.963, 4.965],
            "nr.employed": [5050, 5090, 5100, 5195],
        },
        ";",
    ),
}
