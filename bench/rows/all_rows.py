"""Every row of the benchmark: its work, its contestants and its targets."""

from rows import cost_rows, feature_rows, stepping_rows, training_rows

ROWS = [*stepping_rows.ROWS, *training_rows.ROWS, *feature_rows.ROWS, *cost_rows.ROWS]
