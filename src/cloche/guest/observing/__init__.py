"""Sees what a cell does to its data, and which of the cell's outputs rest on that.

`watchers` wrap library calls and log an event for each that the user's code makes. After the cell, `lineage` walks its
syntax tree, and carries those events from the step that made them through variables to the outputs. `observer` joins
the two, and is all that the rest of the guest calls. The host words what is found, in `guard/caveats`.
"""
