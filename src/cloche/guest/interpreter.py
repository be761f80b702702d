"""Serves the host's requests, one at a time: run a cell, evaluate references, list variables, save or restore.

Each request has a `serial` number, which its final reply repeats. Output goes to descriptors 1 and 2, not the channel.
"""

import contextlib
import faulthandler
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

from cloche.guest import functions, host, interrupts, observations, processes
from cloche.guest.cells import history, tracebacks
from cloche.guest.cells.running import CellRunner
from cloche.guest.cells.saved_workbooks import with_results_stored
from cloche.guest.cells.shell import Bundle, Shell, run_command
from cloche.guest.channel import Channel
from cloche.guest.formulas import uploads
from cloche.guest.libraries import adapt, chart_notes, charts, mappings
from cloche.guest.references.evaluating import evaluated
from cloche.guest.snapshot import background, faults, loading, names, saving, summary
from cloche.guest.standby import Standby
from cloche.guest.streams import Streams, set_aside
from cloche.protocol.account import WORKSPACE
from cloche.protocol.frames import HEADER, MAX_MESSAGE_BYTES, Message, decode, encode

_MAX_DISPLAY_CHARS = MAX_MESSAGE_BYTES * 2 // 3
_REPLY_S = 0.004
# It binds no name, and leaves no last value.
_REHEARSAL = '__import__("pandas").DataFrame({"k": list("abc") * 300, "v": range(900)}).groupby("k").v.mean()\npass'


class Interpreter:
    """On `control` the host asks the standby to take over, and each new interpreter answers with its pid."""

    def __init__(self, shell: Shell, channel_fd: int, control_fd: int, *, can_clone_parent: bool = True) -> None:
        self._channel = Channel(set_aside(channel_fd))
        self._control = set_aside(control_fd)
        os.close(channel_fd)
        os.close(control_fd)
        self._streams = Streams()
        self._shell = shell
        self._namespace = shell.user_ns
        self._cells = CellRunner(shell)
        self._standby = Standby(self._control, self._namespace, can_clone_parent)
        self._names: list[str] = []
        self._work: set[str] = set()
        self._has_contexts = False
        self._max_open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._pid = os.getpid()
        shell.on_display = self._display
        observations.send_with(self._observe)
        adapt.reseed()
        faulthandler.enable(self._streams.spares[2], all_threads=False)
        processes.set_oom_score(1000)
        interrupts.reset()
        os.register_at_fork(after_in_child=self._leave_channel)

    def rehearse(self) -> None:
        """A fork pays for each page that it first writes to, which is most of a first cell. This pays in advance."""
        if "pandas" in sys.modules:
            self._shell.on_display = lambda bundle: None
            self._run({"code": _REHEARSAL, "language": "python", "env": {}, "max_chars": 0})
            history.clear()
            self._shell.on_display = self._display
            self._rehearse_next_cell()

    def serve(self) -> NoReturn:
        handlers: dict[str, Callable[[Message], Message]] = {
            "run": self._run,
            "variables": self._variables,
            "save": self._save,
            "restore": self._restore,
            "daemon": self._start_daemon,
        }
        changed_at = 0
        try:
            os.write(self._control, b"%d" % self._pid)
            while True:
                request = self._channel.receive()
                if request["type"] == "cancel":
                    continue
                if request["type"] == "evaluate":
                    self._evaluate(request)
                    continue
                self._channel.send(handlers[request["type"]](request) | {"serial": request["serial"]})
                if request["type"] in ("run", "restore"):
                    changed_at = request["serial"]
                # After a save too, or the old standby would keep a second copy of each page that saving touched.
                if changed_at and request["type"] != "variables":
                    self._checkpoint(changed_at)
                if request["type"] == "run" and request["serial"] > 1 and not self._channel.has_input():
                    self._rehearse_next_cell()
        finally:
            os._exit(1)

    def _rehearse_next_cell(self) -> None:
        """After the standby's fork, each page is copied when first written. This copies the usual ones while idle."""
        with contextlib.suppress(Exception), _environment({}), self._without_spare_files():
            processes.listing()
            self._streams.repair()
            self._cells.rehearse()
            self._streams.flush()
            background.at_work(self._standby.pid)
            decode(encode({"names": names.user_names(self._namespace), "duration_ms": 0.1})[HEADER.size :])

    def _checkpoint(self, serial: int) -> None:
        own = {self._channel.fileno(), self._control, *self._streams.spares.values()}
        exact = not self._work
        while takeover := self._standby.renew(own | self._cells.loop_fds, self._cells.rehearse):
            exact &= takeover.exact
            self._names = [name for name in self._names if name not in takeover.lost]
            self._pid = os.getpid()
            interrupts.reset()
            self._channel.resume()
            os.write(self._control, b"%d" % self._pid)
            self._channel.send({"type": "resumed", "serial": serial, "exact": exact, "lost": takeover.lost})
        # Freeing the old standby's pages takes milliseconds, which should not be those in which the host replies.
        self._channel.has_input(_REPLY_S)
        self._standby.dismiss_old()

    def _leave_channel(self) -> None:
        if not self._standby.forking:
            self._channel.close()

    def _run(self, request: Message) -> Message:
        started = time.perf_counter()
        earlier_processes = processes.listing()
        self._streams.repair()
        interrupts.reset()
        reply: Message = {"type": "done"}
        if request["language"] != "shell" and (missed := history.missed_by(request["code"], self._namespace)):
            reply["missed"] = missed
        noting = chart_notes.taken() if request.get("for_model") else contextlib.nullcontext()
        with self._in_context(request), noting:
            self._attempt(request, reply, lambda: self._execute(request, reply))
            history.release()
            if not interrupts.arrived():
                self._attempt(request, reply, self._cells.show_charts)
        if interrupts.arrived():
            processes.kill_all_but(earlier_processes)
            charts.close_open_figures()
        interrupts.reset()
        self._streams.flush()
        mappings.touch_written_files()
        reply["starts_work"] = self._look_for_new_work()
        return reply | self._changed_names() | {"duration_ms": (time.perf_counter() - started) * 1000}

    def _in_context(self, request: Message) -> contextlib.AbstractContextManager[None]:
        if not (self._has_contexts or "context" in request):
            return contextlib.nullcontext()
        from cloche.guest.cells import contexts

        self._has_contexts = True
        return contexts.entered(self._shell, **request.get("context", {}))

    def _start_daemon(self, request: Message) -> Message:
        from cloche.guest.daemon.start import start

        try:
            processes.daemon = start(request["greeting"])
        except Exception as error:  # noqa: BLE001 - such as no process being left; the variables are unharmed
            return {"type": "daemon", "failure": str(error)}
        return {"type": "daemon"}

    def _execute(self, request: Message, reply: Message) -> None:
        # An interrupt that came before the cell began is lost, but not the "cancel" that the host sent ahead of it.
        if interrupts.arrived() or self._channel.has_input():
            raise KeyboardInterrupt
        if request.get("uploads"):
            uploads.note(request["uploads"])
        storing = with_results_stored(request["code"], request["language"])
        with _environment(request["env"]), storing, functions.offered(request.get("functions", [])):
            folder = request["context"]["folder"] if "context" in request else WORKSPACE
            if folder != WORKSPACE:
                os.stat(folder)  # a context whose folder is missing runs nothing
            if request["language"] == "shell":
                reply["exit_code"] = run_command(request["code"], folder)
            elif (result := self._cells.run(request["code"])) is not None:
                reply["result"] = result[: request["max_chars"] + 1]

    def _attempt(self, request: Message, reply: Message, step: Callable[[], None]) -> None:
        status = 0
        try:
            with self._without_spare_files(), interrupts.allowed():
                step()
        except BaseException as error:  # noqa: BLE001 - SystemExit and KeyboardInterrupt end only the cell
            reply.setdefault("error", tracebacks.describe(error, request["max_chars"]))
            reply["memory_error"] = isinstance(error, MemoryError)
            code = (error.code or 0) if isinstance(error, SystemExit) else 1
            status = code if isinstance(code, int) else 1
        if os.getpid() != self._pid:  # a forked child that ran off the end of the cell
            self._streams.flush()
            os._exit(status)

    @contextlib.contextmanager
    def _without_spare_files(self) -> Iterator[None]:
        ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(self._max_open_files, ceiling), ceiling))
        try:
            yield
        finally:
            self._max_open_files, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (ceiling, ceiling))

    def _display(self, bundle: Bundle) -> None:
        if self._channel.fileno() < 0:
            print(bundle.get("text/plain", ""))
        elif sum(map(len, bundle.values())) > _MAX_DISPLAY_CHARS:
            self._channel.send({"type": "display", "data": None})
        else:
            self._channel.send({"type": "display", "data": bundle})

    def _observe(self, message: Message) -> None:
        if self._channel.fileno() >= 0:  # a process that user code forked has no channel
            self._channel.send(message)

    def _look_for_new_work(self) -> bool:
        """Whether a thread or process is at work that was not at the last look. Names repeat; threads' ids do not."""
        names = background.at_work(self._standby.pid)
        before, self._work = self._work, {*names, *processes.threads()} if names else set()
        return not self._work <= before

    def _changed_names(self) -> Message:
        before, self._names = self._names, names.user_names(self._namespace)
        return {} if before == self._names else {"names": self._names}

    @host.unserved()
    def _evaluate(self, request: Message) -> None:
        with evaluated(self._namespace, request, self._channel.has_input) as values:
            self._channel.send({"type": "evaluated", "serial": request["serial"], "values": values})

    @host.unserved()
    def _variables(self, request: Message) -> Message:
        return {"type": "variables", "variables": summary.describe(self._namespace)}

    @host.unserved()
    def _save(self, request: Message) -> Message:
        self._look_for_new_work()
        if self._has_contexts:
            from cloche.guest.cells import contexts

            contexts.catch_up(self._namespace)
        try:
            saved = saving.save(self._namespace, self._channel, set(request["known"]), request["max_bytes"])
        except OSError:  # no process or descriptor was left for the writer; the variables are unharmed
            saved = None
        if saved is None:
            return {"type": "unsaved"}
        return {"type": "saved", **saved, "at_work": bool(self._work), "variables": summary.describe(self._namespace)}

    def _restore(self, request: Message) -> Message:
        parts = []
        while (message := self._channel.receive())["type"] == "part":
            parts.append(self._channel.read(message["bytes"]))

        def announce(name: str) -> None:
            self._channel.send({"type": "loading", "name": name})

        try:
            lost = loading.load(self._namespace, parts, set(request["skip"]), announce)
        except ValueError as error:
            return {"type": "restored", "failure": str(error)}
        except faults.MachineFault as error:
            return {"type": "restored", "failure": str(error), "of_the_machine": True}
        for name in request["forget"]:
            self._namespace.pop(name, None)
        self._cells.heed_future_imports()
        self._streams.flush()
        self._names = names.user_names(self._namespace)
        self._has_contexts = any(names.IN_CONTEXT in name for name in self._names)
        return {"type": "restored", "lost": lost}


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    try:
        for name, value in variables.items():
            os.environ[name] = value
        yield
    finally:
        for name, earlier in before.items():
            if earlier is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = earlier
