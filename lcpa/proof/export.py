"""Write all that a referee needs to check a proof without lcpa."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from lcpa.base.files import atomic_path, write_atomic
from lcpa.proof import checker
from lcpa.proof.checker.readers import Table
from lcpa.proof.checker.search.workers import ONE_THREAD

_PACKAGE = "lcpa_checker"
_SCRIPT = f'''"""python checker.py PROOF TABLE.csv STATEMENT.json [SECONDS]

To read the checker, start at {_PACKAGE}/__init__.py.
"""

import os
import sys
from pathlib import Path

os.environ.update({dict.fromkeys(ONE_THREAD, "1")})  # a long check has a process for each core
sys.path.insert(0, str(Path(__file__).resolve().parent))

from {_PACKAGE}.__main__ import main

main()
'''


def write_export(folder: Path, table: Table, stated: dict[str, Any]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ValueError(f"cannot write to the folder {folder}: {error.strerror}") from None
    for name in ("table.csv", "statement.json", "checker.py", _PACKAGE):
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already: export to a new folder")

    source = Path(checker.__file__).parent
    for module in source.rglob("*.py"):
        copy = folder / _PACKAGE / module.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(module, copy)
    write_atomic(folder / "checker.py", _SCRIPT)
    write_atomic(folder / "statement.json", json.dumps(stated))
    leading = {"label": table.labels, "weight": table.weights}
    if table.risks is not None:
        leading["risk"] = table.risks
    if table.label_weights is not None:
        leading["label_weight"] = table.label_weights
    if table.offsets is not None:
        leading["offset"] = table.offsets
    header = ",".join([*leading, *(f"x{j}" for j in range(table.values.shape[1]))])
    rows = np.column_stack([*leading.values(), table.values])
    with atomic_path(folder / "table.csv") as temporary:
        np.savetxt(temporary, rows, "%.17g", ",", header=header, comments="")
