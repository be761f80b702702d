"""Wraps a library's function so that a watcher sees the calls that the user's code makes, and nothing else changes.

A wrapper is one more frame on the stack, which could show in three ways. pandas and polars blame a warning on the first
frame outside their own folder, so the wrapper's code claims a file in that folder. A traceback would list it, so it
takes itself out. A pickle names a function by module and name, so it bears the original's, and is found there.
"""

import contextlib
import functools
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from cloche.guest.observing.events import Event, unchecked
from cloche.protocol.account import WORKSPACE

Watcher = Callable[..., Event | None]

# A call in a loop is looked at until it has been made this often, or the looks have taken this much CPU time.
MAX_LOOKS = 100
MAX_LOOKING_S = 0.25
_MAX_SITES = 2000
_CELLS = ("<cell-", "<timed ", "<reference>")
_IGNORE = ("ignore", None, Warning, None, 0)


@dataclass
class Site:
    """One call in the user's code, as reached from one line of the cell."""

    code: CodeType
    offset: int
    cell_line: int
    events: list[Event] = field(default_factory=list)
    looks: int = 0
    spent_s: float = 0


class Log:
    """The calls of the cell that is running. Between cells, `filename` is None and nothing is looked at."""

    filename: str | None = None
    failure: str | None = None
    """Why a look last failed, for whoever wonders at a missing caveat."""
    sites: dict[tuple[int, int, int], Site]

    def begin(self, filename: str) -> None:
        self.filename, self.sites = filename, {}

    def end(self) -> list[Site]:
        sites, self.filename, self.sites = self.sites, None, {}
        return [site for site in sites.values() if site.events]

    def site_of(self, frame: FrameType | None, through: Collection[str]) -> Site | None:
        """None unless the user's code made the call, by itself or by way of the modules in `through`."""
        if self.filename is None:
            return None
        while frame and frame.f_globals.get("__name__") in through:
            frame = frame.f_back
        if frame is None or not is_users(frame.f_code.co_filename):
            return None
        top: FrameType | None = frame
        while top and (top.f_code.co_name != "<module>" or top.f_code.co_filename != self.filename):
            top = top.f_back
        if top is None:  # another thread
            return None
        key = (id(frame.f_code), frame.f_lasti, top.f_lineno)
        if key not in self.sites and len(self.sites) < _MAX_SITES:
            self.sites[key] = Site(frame.f_code, frame.f_lasti, top.f_lineno)
        return self.sites.get(key)


log = Log()


def is_users(filename: str) -> bool:
    return filename.startswith(_CELLS) or (filename.startswith(WORKSPACE) and "/site-packages/" not in filename)


def watch(
    owner: Any, name: str, *, before: Watcher | None = None, after: Watcher | None = None, through: Collection[str] = ()
) -> None:
    """`before` gets the call's arguments, and `after` gets its result first. A name that `owner` lacks is skipped."""
    if isinstance(owner, type):
        owner = next((each for each in owner.__mro__ if name in vars(each)), owner)
    if (original := vars(owner).get(name)) is None or _is_wrapper(original):
        return

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            site = log.site_of(sys._getframe().f_back, through)
            if site and before:
                look(site, before, args, kwargs)
            result = original(*args, **kwargs)
            if site and after:
                look(site, after, (result, *args), kwargs)
            return result
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    package = sys.modules[original.__module__.partition(".")[0]]
    wrapper.__code__ = wrapper.__code__.replace(co_filename=os.path.join(package.__path__[0], "<observed>"))
    functools.update_wrapper(wrapper, original)
    if not isinstance(owner, type):
        wrapper.__module__ = owner.__name__
    setattr(owner, name, wrapper)


def _is_wrapper(function: Any) -> bool:
    """Two classes may inherit one method."""
    return getattr(function, "__globals__", None) is globals()


def look(site: Site, watcher: Watcher, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if site.looks >= MAX_LOOKS or site.spent_s > MAX_LOOKING_S:
        if site.looks <= MAX_LOOKS and any(event.step == "joined" for event in site.events):
            site.events.append(Event(findings=[unchecked("repeated_join")]))
        site.looks = MAX_LOOKS + 1
        return
    site.looks += 1
    started_s = time.thread_time()
    with harmless():
        if event := watcher(*args, **kwargs):
            site.events.append(event)
    site.spent_s += time.thread_time() - started_s


@contextlib.contextmanager
def harmless() -> Iterator[None]:
    """Neither raises nor warns. `catch_warnings` would make Python show again the warnings that it has shown."""
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE)
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # noqa: BLE001 - it must never fail a cell, and polars' panics are no Exception
        log.failure = "".join(traceback.format_exception(error, limit=-4, chain=False))
    finally:
        if filters and filters[0] is _IGNORE:
            del filters[0]
