"""Not trusted: which rule to apply to which boxes, and with what arguments.

    workers.py     runs the search, and shares a long one among processes
    guide.py       gives each batch of boxes its next action
    agenda.py      the open boxes, and the steps that all the actions share
    planning.py    which action suits each box, and which boxes take it together
    notes.py       what is remembered of each box
    progress.py    the time limit, and the line that shows a long check

The actions, each with what it calculates:

    following.py   makes the splits of the file's tree
    relaxing.py    fits each box and splits it: fitting.py, newton.py and branching.py
    predicting.py  lets one model of the loss stand in for the fits of a whole batch: quadratic.py
    scanning.py    searches under a minorant: reaches.py and blocking.py
    budget.py      relaxes a box within its room, for the bound of a search that stopped early

It acts only by calling a `Cover`, which holds whatever it is asked.
"""
