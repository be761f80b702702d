"""Follows typed numbers through a shell cell: into `echo`, `printf`, `cat <<EOF` and inline Python."""

import re
from collections.abc import Callable

from cloche.guard.claims.literals import COMPUTED, CellLiterals, Flow, joined

_HEREDOC = re.compile(r"<<-?\s*+['\"]?(\w++)['\"]?")
_WORD = re.compile(
    r"""(?>(?:'[^']*+'|"(?>(?:[^"\\]|\\.)*)"|\$\((?>(?:[^()]|\([^()]*+\))*)\)|\\.|[^\s;&|<>'"\\])+)|\|\||&&|[;&|\n<>]""",
    re.DOTALL,
)
_SUBSTITUTION = re.compile(r"\$\((?>(?:[^()]|\([^()]*+\))*)\)|`[^`]*+`")
_VARIABLE = re.compile(r"\$\{?(\w++)\}?")
_ASSIGNMENT = re.compile(r"(\w++)=(.*)", re.DOTALL)
_SUM_OF_LITERALS = re.compile(r"\$\(\( *(\d{1,18}) *\+ *(\d{1,18}) *\)\)")
_PYTHON = re.compile(r"(?:^|[\s/])python[\d.]*(?:\s|$)")
_KEYWORDS = {"do", "then", "else", "export", "{", "time"}


def follow_shell(code: str, cell: CellLiterals, follow_python: Callable[[str], None]) -> None:
    variables: dict[str, Flow] = {}
    command: list[str] = []
    for word in [*_WORD.findall(_without_heredocs(code, cell, follow_python)), ";"]:
        if word not in (";", "\n", "&", "&&", "||"):
            command += [word] if command or word not in _KEYWORDS else []
        elif command:
            if not command[0].startswith("#"):
                _command(command, variables, cell, follow_python)
            command = []


def _without_heredocs(code: str, cell: CellLiterals, follow_python: Callable[[str], None]) -> str:
    kept = []
    lines = iter(code.split("\n"))
    for line in lines:
        kept.append(line)
        if heredoc := _HEREDOC.search(line):
            body = "\n".join(iter(lambda end=heredoc[1]: next(lines, end), heredoc[1]))
            if _PYTHON.search(line):
                follow_python(body)
            elif line.split()[0] == "cat" and not re.search("[>|]", line):
                cell.show(cell.flow_of(_SUBSTITUTION.sub("", body)))
            else:
                cell.flow_of(body).use()
    return "\n".join(kept)


def _command(
    words: list[str], variables: dict[str, Flow], cell: CellLiterals, follow_python: Callable[[str], None]
) -> None:
    if _PYTHON.search(words[0]) and "-c" in words[:-1]:
        script = words[words.index("-c") + 1]
        follow_python(script[1:-1].replace('\\"', '"') if script[0] in "'\"" else script)
    elif assignment := _ASSIGNMENT.fullmatch(words[0]):
        variables[assignment[1]] = _expanded(assignment[2], variables, cell)
    else:
        flow = joined([_expanded(word, variables, cell) for word in words[1:]])
        if words[0] in ("echo", "printf") and "|" not in words and ">" not in words:
            cell.show(flow)
        else:
            flow.use()


def _expanded(word: str, variables: dict[str, Flow], cell: CellLiterals) -> Flow:
    word = _SUM_OF_LITERALS.sub(lambda terms: str(int(terms[1]) + int(terms[2])), word)
    flows = []
    for inner in _SUBSTITUTION.findall(word):
        joined([cell.flow_of(inner), *(variables.get(name, COMPUTED) for name in re.findall(r"\w+", inner))]).use()
        flows.append(COMPUTED)
    word = _SUBSTITUTION.sub(" ", word)
    flows += (variables.get(name, COMPUTED) for name in _VARIABLE.findall(word))
    return joined([*flows, cell.flow_of(_VARIABLE.sub(" ", word).strip("'\"").replace("\\n", "\n"))])
