"""The checker on its own: python checker.py PROOF TABLE.csv STATEMENT.json [SECONDS]"""

import json
import os
import sys
from pathlib import Path

import numpy as np

from .readers import IN_TABLE, ProofError, load, read_proof, read_statement, read_table, reading, require
from .search.progress import Progress
from .verdict import TIME_LIMIT, check
from .wording import in_words


def verify(arguments: list[str]) -> str:
    require(len(arguments) in (3, 4), "usage: python checker.py PROOF TABLE.csv STATEMENT.json [SECONDS]")
    proof_path, table_path, statement_path, *limit = arguments
    proof = read_proof(load(proof_path))
    with reading(statement_path):
        statement = read_statement(json.loads(Path(statement_path).read_bytes()))
    with reading(table_path):
        rows = np.loadtxt(table_path, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")
        leading = ["labels", "weights"]
        if statement.risks == IN_TABLE:
            leading.append("risks")
        if statement.horizon is not None:
            leading.append("label_weights")
        if statement.offset:
            leading.append("offsets")
        table = read_table(rows[:, len(leading) :], **dict(zip(leading, rows.T, strict=False)))
    with reading("the time limit"):
        seconds = float(limit[0]) if limit else TIME_LIMIT
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return in_words(check(proof, table, statement, Progress(seconds, shown=True), cores))


def main() -> None:
    try:
        print(verify(sys.argv[1:]))
    except ProofError as error:
        sys.exit(f"Not verified: {error}")


if __name__ == "__main__":
    main()
