"""A pytest plug-in for check-platforms. It enumerates each problem once, and keeps the result for the
other builds. Enumeration does not use the engine, and takes most of the time under emulation."""

import hashlib
import os
import pickle
from pathlib import Path

import msgspec

from lcpa.engine.checkpoint.statement import statement_of
from lcpa.testing import enumeration

_enumerate = enumeration.brute_force


def _cached(problem, *arguments, **keywords):
    if problem.point_rules:
        return _enumerate(problem, *arguments, **keywords)
    key = msgspec.json.encode([statement_of(problem), problem.feature_names, arguments, keywords])
    path = Path(os.environ["LCPA_ENUMERATIONS"], hashlib.sha256(key).hexdigest())
    if not path.exists():
        path.write_bytes(pickle.dumps(_enumerate(problem, *arguments, **keywords)))
    return pickle.loads(path.read_bytes())


enumeration.brute_force = _cached
