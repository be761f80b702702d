"""Runs at the start of every Python in a sandbox, so that a script which a cell starts keeps uploaded text as text."""

import os
import sys
from importlib.machinery import PathFinder

# The path is protocol.account.UPLOADED_TEXT, spelled out because most Pythons should import nothing for this.
if os.path.exists("/home/sandbox/.cloche/uploaded-text.json"):
    from cloche.guest.formulas.writers import ADAPTERS
    from cloche.guest.libraries import import_hooks

    import_hooks.install(ADAPTERS)

# This file hides any other of its name, such as an image's own.
_others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
if (_hidden := PathFinder.find_spec("sitecustomize", _others)) and _hidden.loader:
    _hidden.loader.exec_module(sys.modules["sitecustomize"])
