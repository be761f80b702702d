"""`python -m cloche` is the `cloche` command."""

from cloche.cli import main

main()
