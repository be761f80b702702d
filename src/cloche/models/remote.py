"""Any model on a server, behind the port: it learns what the model can take, and sends it no more than that."""

import asyncio
import contextlib
import hashlib
import re
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING

from cloche.core.cancellation import Cancellation
from cloche.core.errors import ModelError
from cloche.core.executions import Notice
from cloche.core.settings import ModelSettings, Provider
from cloche.models.calls import Caller
from cloche.models.cuts import Cuts
from cloche.models.endpoint import Endpoint, Refusal
from cloche.models.port import Called, Entry, ModelReply, ModelRequest, Picture, Returned, Said, chars_of
from cloche.models.quirks import PASSING, Quirk, taught_by
from cloche.models.survey import NOTHING_KNOWN, Surveyor
from cloche.models.tokens import CHARS_PER_TOKEN, credible, request_tokens, weighed_chars
from cloche.models.transport import OPENAI_HOST, open_client

if TYPE_CHECKING:
    from cloche.models.backends import Backend

DEFAULT_CONTEXT_TOKENS = 64_000
_MAX_REPLY_ROOM_TOKENS = 8192
_FIRST_SURVEY_S = 10
_MAX_HIDDEN_TOKENS = 500_000  # a server's own prompt, pictures or reasoning, which we cannot measure
_MAX_REFUSED_PICTURES = 1024
_SEEING_FAMILIES = re.compile(
    r"(^|[/.])(claude-|gemini-|gpt-(4o|4\.1|[5-9])|o3(?!-mini)|o4|pixtral|mistral-(small|medium|large)-latest)", re.I
)
_ABOUT_PICTURES = re.compile(r"image|vision|multi-?modal|mmproj", re.I)
_BLIND = re.compile(
    r"(not|n't|found that) support (vision|image|multi)|not a multi-?modal|image(s| input|_url).{0,20}supported", re.I
)
_NO_MEMORY = re.compile(r"more system memory|out of memory|unable to allocate|failed to allocate", re.I)
_PICTURE_LEFT_OUT = "(A picture is left out here, because you cannot be shown it.)"
_PICTURES_REFUSED = Notice("pictures_refused", "The model's server refused a picture, so the model did not see it.")
_EFFORT_REFUSED = Notice("hint_not_applied", "The reasoning effort was not applied: the model's server refused it.")


class RemoteModel:
    """Apart from the properties, its state is touched only on the Caller's loop."""

    read_chars = staticmethod(weighed_chars)

    def __init__(self, endpoint: Endpoint, table: ModelSettings, caller: Caller) -> None:
        self.name = endpoint.model
        self._endpoint, self._table, self._caller = endpoint, table, caller
        self._may_be_any_server = table.provider is Provider.OPENAI and endpoint.host != OPENAI_HOST
        self._client = open_client(endpoint)
        caller.on_close(self._client.aclose)
        self._quirks: frozenset[Quirk] = frozenset()
        self._cuts = Cuts(endpoint)
        self._is_blind = False
        self._refused_pictures: dict[bytes, None] = {}
        self._surveyor = Surveyor(endpoint, self._client, table.context_tokens)
        self._survey, self._surveyed_s = NOTHING_KNOWN, 0.0
        with contextlib.suppress(ModelError):  # the first reply asks again, and reports what is wrong
            caller.call(self._renew_survey, timeout_s=_FIRST_SURVEY_S, cancellation=None)
        # The import runs while the first sandbox starts and the files are profiled.
        self._backend: Future[Backend] = Future()
        self._backend.set_running_or_notify_cancel()
        threading.Thread(target=self._open_backend, name="cloche-model-import", daemon=True).start()

    @property
    def context_chars(self) -> int:
        tokens = self._table.context_tokens or DEFAULT_CONTEXT_TOKENS
        for real in filter(None, (self._survey.context_tokens, self._cuts.context_tokens)):
            tokens = min(tokens, real - min(real // 4, _MAX_REPLY_ROOM_TOKENS))
        return tokens * CHARS_PER_TOKEN

    @property
    def vision(self) -> bool:
        known = (self._table.vision, self._survey.vision, bool(_SEEING_FAMILIES.search(self.name)))
        return not self._is_blind and next(each for each in known if each is not None)

    def reply(self, request: ModelRequest, *, timeout_s: float, cancellation: Cancellation | None = None) -> ModelReply:
        return self._caller.call(lambda: self._attempt(request), timeout_s=timeout_s, cancellation=cancellation)

    def wait_until_loaded(self, cancellation: Cancellation) -> None:
        if not self._backend.done():
            ended = threading.Event()
            self._backend.add_done_callback(lambda _: ended.set())
            with cancellation.calling(ended.set):
                ended.wait()

    def _open_backend(self) -> None:
        try:
            from cloche.models.backends import Backend

            self._backend.set_result(Backend(self._endpoint, self._table, self._client))
        except Exception as error:  # noqa: BLE001 - whoever waits for a reply gets it
            self._backend.set_exception(error)

    async def _renew_survey(self) -> None:
        if self._may_be_any_server and time.monotonic() - self._surveyed_s >= self._survey.holds_for_s:
            found = await self._surveyor.survey()
            # A server that is too busy to say has not changed.
            self._survey = replace(self._survey, holds_for_s=0) if found is NOTHING_KNOWN else found
            self._surveyed_s = time.monotonic()

    async def _attempt(self, request: ModelRequest) -> ModelReply:
        await self._renew_survey()
        reply = await self._accepted(request)
        can_force = Quirk.NO_FORCING not in self._quirks and not self._survey.is_ollama
        is_obeyed = any(request.tool_choice in ("required", call.name) for call in reply.calls)
        if can_force or is_obeyed or reply.cut_short or not request.demands_a_call:
            return reply
        # Only now, so that a model which calls unbidden gets a prompt that the next round extends.
        demand = Said("user", f"Call {'a function' if request.tool_choice == 'required' else request.tool_choice} now.")
        second = await self._accepted(replace(request, entries=[*request.entries, demand]))
        counts = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
        return replace(second, **{name: getattr(reply, name) + getattr(second, name) for name in counts})

    async def _accepted(self, request: ModelRequest) -> ModelReply:
        """The reply to the request, changed for as long as each refusal shows what to change."""
        backend = await asyncio.wrap_future(self._backend)
        quirks, may_renew = self._quirks, True
        for_pictures: Refusal | None = None
        while True:
            survey, sent = self._survey, self._as_sent(request, quirks, with_pictures=not for_pictures)
            try:
                reply = _with_credible_counts(await backend.send(sent, survey.alias or self.name, quirks), sent)
                break
            except Refusal as refusal:
                error = self._endpoint.refused(refusal)
                lacks_memory = bool(_NO_MEMORY.search(refusal.body))
                if quirk := taught_by(refusal, sent, quirks):
                    quirks |= {quirk}
                elif _pictures_in(sent) and _may_be_for_pictures(refusal, error):
                    for_pictures = refusal
                elif survey.alias and may_renew and (lacks_memory or refusal.status == 404):
                    self._surveyor.may_enlarge, may_renew = not lacks_memory, False
                    self._survey = await self._surveyor.survey()
                else:
                    raise error from None
        self._quirks |= quirks - PASSING
        if for_pictures:
            self._learn_from(for_pictures, request)
        tokens = survey.context_tokens
        if survey.is_ollama and tokens and reply.input_tokens <= tokens < reply.input_tokens + reply.output_tokens:
            raise self._endpoint.too_long(tokens)  # it made room for the reply by forgetting the prompt's start
        if self._may_be_any_server:
            await self._cuts.check(sent, reply, lambda probe: backend.send(probe, survey.alias or self.name, quirks))
        lost_pictures = len(_pictures_in(sent)) < len(_pictures_in(request))
        notices = [_PICTURES_REFUSED] * lost_pictures + [_EFFORT_REFUSED] * (Quirk.NO_EFFORT in quirks)
        return replace(reply, notices=tuple(notices))

    def _as_sent(self, request: ModelRequest, quirks: frozenset[Quirk], *, with_pictures: bool) -> ModelRequest:
        entries = [self._visible(entry, with_pictures and not self._is_blind) for entry in request.entries]
        request = replace(request, entries=entries)
        if self._survey.is_ollama and (tokens := self._survey.context_tokens) and request_tokens(request) > tokens:
            raise self._endpoint.too_long(tokens)  # or it would cut the prompt in silence
        if not request.demands_a_call:
            return request
        if self._table.provider is Provider.OPENAI and request.tool_choice != "required":
            # llama.cpp ignores a choice by name and LM Studio refuses one, so that function is the only one offered.
            named = [function for function in request.functions if function.name == request.tool_choice]
            request = replace(request, functions=named, tool_choice="required")
        return replace(request, tool_choice="auto") if Quirk.NO_FORCING in quirks else request

    def _visible(self, entry: Entry, sees: bool) -> Entry:
        if isinstance(entry, Called) or not entry.pictures:
            return entry
        kept = tuple(picture for picture in entry.pictures if sees and _digest(picture) not in self._refused_pictures)
        if kept == entry.pictures:
            return entry
        text = f"{entry.text}\n{_PICTURE_LEFT_OUT}"
        return Said(entry.role, text, kept) if isinstance(entry, Said) else Returned(entry.call_id, text, pictures=kept)

    def _learn_from(self, refusal: Refusal, request: ModelRequest) -> None:
        """Tenants share the model, so one bad picture must not blind it."""
        if refusal.status == 500 and not _ABOUT_PICTURES.search(refusal.body):
            return  # it may have failed by chance
        self._is_blind |= bool(_BLIND.search(refusal.body))
        self._refused_pictures |= dict.fromkeys(map(_digest, _pictures_in(request)))
        for digest in list(self._refused_pictures)[:-_MAX_REFUSED_PICTURES]:
            del self._refused_pictures[digest]


def _pictures_in(request: ModelRequest) -> list[Picture]:
    return [picture for entry in request.entries if not isinstance(entry, Called) for picture in entry.pictures]


def _digest(picture: Picture) -> bytes:
    return hashlib.sha256(picture.data).digest()


def _may_be_for_pictures(refusal: Refusal, error: ModelError) -> bool:
    """Some servers say only that a message's content must be a string, or that the request is too large."""
    if refusal.status in (413, 415, 500) or (
        refusal.status in (400, 404, 422) and _ABOUT_PICTURES.search(refusal.body)
    ):
        return True
    return refusal.status in (400, 422) and error.code == ModelError.code


def _with_credible_counts(reply: ModelReply, request: ModelRequest) -> ModelReply:
    read = credible(reply.input_tokens, 4 * sum(map(chars_of, request.entries)) + _MAX_HIDDEN_TOKENS)
    written_chars = len(reply.text) + sum(map(chars_of, reply.calls))
    hidden = min(request.max_output_tokens or _MAX_HIDDEN_TOKENS, _MAX_HIDDEN_TOKENS)
    cached = credible(reply.cached_tokens, read)
    return replace(
        reply,
        input_tokens=read,
        output_tokens=credible(reply.output_tokens, 4 * written_chars + hidden),
        cached_tokens=cached,
        cache_write_tokens=credible(reply.cache_write_tokens, read - cached),
    )
