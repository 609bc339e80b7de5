"""Make the splits of the file's tree."""

import numpy as np

from ..readers import Entry
from ..rules.boxes import Boxes, coordinates
from . import relaxing
from .agenda import Agenda
from .branching import IDLE_CUT, Cuts
from .notes import ASSESS, CHOOSE, FOLLOW, MINORISE, RELAX, Notes

_FEW_COLUMNS = 16  # with so few, fitting many boxes at once saves more than the tree's splits do


def follow(tree: list[Entry], agenda: Agenda, box: Boxes, notes: Notes) -> None:
    """Split one box as its entry says, and give each part the action that suits the part's own."""
    entry = tree[notes.entry[0]]
    if len(entry.parts) > 3 and agenda.planner.countable(box)[0]:
        relaxing.count(agenda, box, notes)  # once, in place of a count or a fit for each part
        return
    if box.n_columns <= _FEW_COLUMNS:
        notes.entry[:] = -1
        relaxing.relax(agenda, box, notes)
        return
    notes = (_choose if entry.kind == "choose" else _split)(agenda, box, notes, entry)
    for i in np.flatnonzero(notes.entry >= 0):
        part = tree[notes.entry[i]]
        if part.parts:
            groups_chosen = _is_on_groups(agenda, entry) and not _is_on_groups(agenda, part)
            notes.action[i] = ASSESS if groups_chosen else FOLLOW
            continue
        notes.entry[i] = -1
        if part.kind == "blocks":
            notes.action[i] = MINORISE if agenda.space.binary[box.columns].all() else ASSESS
        elif _is_on_groups(agenda, entry) and not agenda.space.scale:
            notes.action[i] = ASSESS


def _split(agenda: Agenda, box: Boxes, notes: Notes, entry: Entry) -> Notes:
    """A cut on a column that the box no longer has is idle."""
    k = box.n_columns
    in_file = coordinates(box.columns, agenda.space.n_columns, agenda.space.n_groups)[0]
    place_of = {coordinate: place for place, coordinate in enumerate(in_file.tolist())}
    pairs = entry.pairs.tolist()
    places = [place_of.get(coordinate, k) for coordinate, _ in pairs]
    values = [value if coordinate in place_of else IDLE_CUT for coordinate, value in pairs]
    cuts = Cuts(np.array([places], int), np.array([values], float))

    # A leaf where a feature has just been taken probably needs more of them.
    actions = [CHOOSE if k < place < 2 * k else RELAX for place in places]
    return agenda.split(box, notes, cuts, [*actions, RELAX], entry.parts)


def _choose(agenda: Agenda, box: Boxes, notes: Notes, entry: Entry) -> Notes:
    columns, numbers = entry.pairs.T
    sets = np.zeros((len(entry.parts) - 1, box.n_columns), bool)
    pair, place = np.nonzero(columns[:, None] == box.columns[0])
    sets[numbers[pair].astype(int), place] = True
    parts, parent, number = agenda.cover.choose(box, sets)

    notes = notes.take(parent)
    notes.action = np.where(number < len(sets), CHOOSE, RELAX)
    notes.entry = np.array(entry.parts)[number]
    notes.relaxed[:] = np.nan
    agenda.push(parts, notes)
    return notes


def _is_on_groups(agenda: Agenda, entry: Entry) -> bool:
    groups = entry.pairs[:, 0] - 2 * agenda.space.n_columns
    return bool(((groups >= 0) & (groups < agenda.space.n_groups)).any())
