# A node as Python holds it.


cdef object as_task(const Node* node):
    """A task lists the alternatives of its choices among its free features."""
    ranges, choices = numpy.empty((node.count, 5)), {}
    cdef double[:, ::1] cells = ranges
    cdef const Column* column
    cdef int chosen = 0, later, at, j
    for j in range(node.chosen):
        chosen += not node.columns[j].choice
    at, later = 0, chosen
    for j in range(node.count):
        column = &node.columns[j]
        if j < node.chosen and not column.choice:
            row, at = at, at + 1
        else:
            row, later = later, later + 1
        if column.choice:
            choices[column.choice] = (*choices.get(column.choice, ()), column.feature)
        cells[row, 0], cells[row, 1], cells[row, 2] = column.feature, column.low, column.high
        cells[row, 3], cells[row, 4] = column.value, column.gain_factor
    required = sorted({node.columns[j].variable for j in range(1, node.count) if node.columns[j].required})
    return Task(
        ranges, chosen, node.min_size, node.by_value, node.scale, node.bound, tuple(required),
        tuple(choices.values()), node.max_size,
    )
