"""An answer as the one text that a chat shows: its files linked, its charts inline, its notices and a closing line."""

import re
from collections.abc import Callable

from cloche.api.dialects.chat.links import Linker, without_addresses
from cloche.api.dialects.chat.traces import outcome
from cloche.api.kit.attachments import basename
from cloche.api.kit.outputs import is_news, unfinished
from cloche.core.answers import Answer
from cloche.core.executions import WEB_PICTURES
from cloche.core.files import ContainerFile
from cloche.guard.marking import Edit, Edited, remote_images

MAX_LISTED_FILES = 200
_PICTURES = (*WEB_PICTURES, "image/svg+xml")
_WRITTEN_LINK = re.compile(r"(?P<image>!?)\[(?P<label>.*?)\]\(.*\)", re.DOTALL)
_MARKUP = re.compile(r"[\\`*\[\]<>&$~|]|(?<![^\W_])_|_(?![^\W_])")


def shown(answer: Answer, linker: Linker) -> str:
    closing = f"*{outcome(answer.status, answer.grounding)}* · [Trace]({linker.to_trace(answer.id)})"
    body = _with_links(answer, linker.to_file) or _escaped(unfinished(answer) or "")
    return "\n\n".join(filter(None, [body, notices_in(answer), closing]))


def notices_in(answer: Answer) -> str:
    """A hint that the model's server does not take would be named in every turn, so it is left to `notices`."""
    told = (notice for notice in answer.all_notices if is_news(notice) and notice.code != "hint_not_applied")
    return "\n\n".join(dict.fromkeys(f"> {_escaped(notice.message)}" for notice in told))


def is_unedited(answer: Answer, replayed: str) -> bool:
    """Whether a replayed message still holds the answer's text, and ends with a link as it did."""
    text = without_addresses(replayed).rstrip()
    return without_addresses(_with_links(answer, lambda _: "")).strip() in text and text.endswith("]()")


def fenced(text: str, language: str) -> str:
    """Code or output as a block that it cannot break out of, to load an image from elsewhere."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    block = "\n".join([fence + language, *text.splitlines(), fence, "", ""])
    return Edited(block, remote_images(block)).text


def _with_links(answer: Answer, url_of: Callable[[ContainerFile], str]) -> str:
    """The model's own links get real addresses. What it made and did not link, or did not show, follows its text."""
    text, edits = answer.text, []
    done: set[str] = set()
    for citation in answer.citations:
        file = citation.file
        if link := _WRITTEN_LINK.fullmatch(text, citation.start, citation.end):
            is_picture = file.media_type in _PICTURES
            mark, label = link["image"] * is_picture, link["label"] or _escaped(basename(file))
            edits.append(Edit(citation.start, citation.end, f"{mark}[{label}]({url_of(file)})"))
            done |= {file.id} if mark or not is_picture else set()
    rest = [file for file in answer.files if file.id not in done and file.source == "assistant"]
    listed = {file: f"[{_escaped(basename(file))}]({url_of(file)})" for file in rest[:MAX_LISTED_FILES]}
    pictures = [f"!{link}" for file, link in listed.items() if file.media_type in _PICTURES]
    others = [f"- {link}" for file, link in listed.items() if file.media_type not in _PICTURES]
    others += [f"- and {len(rest) - len(listed):,} more. Ask for a zip of them."] * (len(rest) > len(listed))
    return "\n\n".join(filter(None, [_closed(Edited(text, edits).text), *pictures, "\n".join(others)]))


def _closed(text: str) -> str:
    """An answer that was cut short inside a code block would show all that follows as code."""
    opened = ""
    for fence, rest in re.findall(r"^(`{3,}+|~{3,}+)([^`\n]*)$", text, re.MULTILINE):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text


def _escaped(text: str) -> str:
    """As entities, because chat programs read a backslash before a bracket as the start of a formula."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
