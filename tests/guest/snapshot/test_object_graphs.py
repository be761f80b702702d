"""Random graphs of objects, with sharing, cycles and unsavable leaves, keep their shape or are named."""

# The cells are written as people type them.
# ruff: noqa: E501

import pytest

BUILD = """
import collections, random, socket, numpy as np, pandas as pd

class Plain: pass
class Slotted: __slots__ = ("slot",)
class Hooked:
    def __getstate__(self): return (vars(self),)
    def __setstate__(self, state): self.__dict__ = state[0]

def closure():
    held = None
    return lambda: held

def build(seed):
    draw = random.Random(seed)
    grid, frame = np.arange(12.), pd.DataFrame({"v": range(6)})
    holders = [list, dict, collections.deque, Plain, Slotted, Hooked, closure, lambda: np.empty(1, object)]
    nodes = [draw.choice(holders)() for _ in range(40)]
    leaves = [socket.socket(), object(), 1.5, "text", bytearray(3), grid, frame]
    leaves += [whole[draw.randrange(4) :: draw.choice([1, 2, -1])] for whole in (grid, frame) * 3]
    everything = nodes + leaves + [tuple(draw.sample(nodes + leaves, 2)) for _ in range(6)]
    for node in nodes:
        for key in "ab"[: draw.randrange(3)]:
            other = draw.choice(everything)
            match node:
                case list() | collections.deque(): node.append(other)
                case dict(): node[key] = other
                case np.ndarray(): node[0] = other
                case Slotted(): node.slot = other
                case Plain() | Hooked(): setattr(node, key, other)
                case _: node.__closure__[0].cell_contents = other
    return {f"v{seed}_{index}": draw.choice(everything) for index in range(15)}

def shape(value, seen):
    "Its structure, with each object numbered when first met. Arrays and frames are written to, to show what they share."
    if isinstance(value, (float, str, type(None))): return value
    if isinstance(value, tuple): return [shape(each, seen) for each in value]
    if id(value) in seen: return seen[id(value)]
    seen[id(value)] = len(seen)
    match value:
        case pd.DataFrame(): value.iloc[0, 0] += 100; inside = [str(value.v.tolist())]
        case np.ndarray() if value.dtype == float: value += 1; inside = [str(value)]
        case list() | collections.deque() | np.ndarray(): inside = list(value)
        case dict(): inside = list(value.items())
        case Plain() | Hooked(): inside = list(vars(value).items())
        case Slotted(): inside = [getattr(value, "slot", "unset")]
        case _: inside = [value()] if callable(value) else []
    return type(value).__name__, [shape(each, seen) for each in inside]

def shapes(variables, names):
    seen = {}
    return [shape(variables[name], seen) for name in names]
"""


@pytest.mark.parametrize("first_seed", [0, 20, 40])
def test_graphs_keep_their_shape(notebook, first_seed):
    notebook.run(BUILD)
    everything = (
        f"{{name: value for seed in range({first_seed}, {first_seed + 20}) for name, value in build(seed).items()}}"
    )
    doomed = notebook.run(f"""
        globals().update({everything})
        print(*(name for name, value in {everything}.items() if "'socket'" in str(shape(value, {{}}))))
    """).split()
    assert 0 < len(doomed) < 150
    assert sorted(notebook.hibernate()) == sorted(doomed)
    assert notebook.hibernate() == {}
    comparison = f"""
        fresh = {everything}; names = [name for name in fresh if name not in {doomed}]
        shapes(globals(), names) == shapes(fresh, names)
    """
    assert notebook.run(comparison) == "True"
