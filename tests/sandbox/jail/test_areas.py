"""The template's heap lies in files that every sandbox maps, and that none can change."""

import errno
import subprocess
import sys

import pytest

AREAS = """
import ctypes, os, pandas
libc = ctypes.CDLL(None, use_errno=True)
def area_of(thing):
    for line in open('/proc/self/maps'):
        span, *_, name = line.split(maxsplit=5)
        start, end = (int(edge, 16) for edge in span.split('-'))
        if start <= id(thing) < end:
            return span, name.strip()
"""


@pytest.mark.parametrize("thing", ["pandas.concat", "pandas.DataFrame.__doc__", "pandas.NaT.__class__.__base__"])
def test_preloaded_objects_lie_in_the_shared_files(notebook, thing):
    assert notebook.value(f"{AREAS}area_of({thing})[1]") == "'/memfd:template (deleted)'"


def test_writing_to_them_changes_no_other_sandbox(start):
    first, earlier = start(), start()
    first.ok(f"{AREAS}text = pandas.DataFrame.__doc__; ctypes.memset(id(text) + 200, ord('~'), 50)")
    seen = [each.value(f"{AREAS}'~' * 10 in pandas.DataFrame.__doc__") for each in (first, earlier, start())]
    assert seen == ["True", "False", "False"]


def test_files_behind_them_can_be_neither_opened_nor_emptied(notebook):
    notebook.ok(f"{AREAS}span = area_of(pandas.concat)[0]")
    assert notebook.run("open(f'/proc/self/map_files/{span}', 'r+b')").error.name == "PermissionError"
    remove = "libc.madvise(ctypes.c_long(int(span.split('-')[0], 16)), ctypes.c_long(4096), 9), ctypes.get_errno()"
    assert notebook.value(remove) == f"(-1, {errno.EACCES})"


def test_memory_that_malloc_gives_back_and_takes_again_is_zeros(notebook):
    notebook.ok(f"""{AREAS}
import numpy
for size in (600, 5_000, 70_000, 3_000_000):
    blocks = [numpy.ones(size, 'u1') for _ in range(20_000_000 // size)]
    del blocks
    libc.malloc_trim(0)
    assert not any(block.any() for block in [numpy.zeros(size, 'u1') for _ in range(20_000_000 // size)])
""")


def test_process_keeps_every_object_when_its_heap_moves():
    program = """
import gc
from cloche.guest.jail import areas
def made():
    return {number: [str(number) * (number % 300), float(number)] for number in range(60_000)}
kept, garbage = made(), made()
del garbage
areas.arrange()
moved = sum(int(line.split()[1]) for line in open('/proc/self/status') if line.startswith('RssAnon'))
gc.collect()
print(kept == made(), moved < 20_000)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "True True\n"
