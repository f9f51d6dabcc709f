"""Tables from files, as people save them."""

from xaikit.tables.reading import read_table

__all__ = ["read_table"]
