"""The trusted rules, each beside the argument that it loses no model and overstates none.

    arithmetic.py    the unit of rounding
    targets.py       what a card is fitted to: labels, given risks or a stated reference
    costs.py         what points cost beyond a feature's penalty
    boxes.py         sets of models
    space.py         the statement in the boxes' coordinates, and the box of all models
    dividing.py      Split, Choose, Propagate and Merge
    bounds.py        Plane
    counting.py      Count
    minorant.py      Minorant
    blocks.py        Blocks
    listing.py       List
    cover.py         applies those rules, and keeps account of every model
    model.py         whether the proof's own model is feasible, and its objective

Arithmetic is in IEEE doubles. Overflow and NaN are allowed to occur: a bound that is NaN is never taken.
"""
