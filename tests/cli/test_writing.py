"""A write that fails names its file and leaves the old one."""

import errno
import os

import pytest

from lcpa import Scorecard


def test_a_full_disk(run, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    card = Scorecard([1], 0, 1.0, ["old"])
    card.save("m.json")
    before = sorted(os.listdir())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="cannot write.*m.json"):
        Scorecard([2], 0, 1.0, ["old"]).save("m.json")
    done = run("predict m.json clean.csv --output risks.csv")
    assert done.status == 2 and "risks.csv: cannot write: No space" in done.err
    assert sorted(os.listdir()) == before and Scorecard.load("m.json").points == card.points


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no device that is always full")
def test_a_full_device(run):
    done = run("fit clean.csv --target died --max-size 1 --report /dev/full")
    assert done.status == 2 and "/dev/full: cannot write" in done.err
