"""`read_table`: a pandas frame from a table as people really save it.

A file becomes a grid of cells (delimited, workbooks, json_tables), the grid a body under a header (layout, rows), and
each column takes the one type that all its values fit (columns). Imports here are relative, because an exported
notebook carries this package under another name.
"""

from .reading import read_table
from .report import TableError

__all__ = ["TableError", "read_table"]
