"""How large a table may be."""

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_BYTES = 1_000_000_000  # of a text or Excel file
MAX_LEVELS = 10_000
MAX_CLASSES = 100


def check_size(rows: int, columns: int) -> None:
    for count, limit, unit, remedy in [
        (rows, MAX_ROWS, "rows", "Use a sample of the rows."),
        (columns, MAX_COLUMNS, "columns", "Keep only the model's features and the target."),
        (rows * columns, MAX_CELLS, "cells", "Use a sample of the rows."),
    ]:
        if count > limit:
            raise ValueError(f"The table has more than {limit:,} {unit}, which is the limit. {remedy}")
