"""Follows calls: into the user's own functions, and by name for the methods of tables."""

import ast
import re
import sys
from types import ModuleType

from cloche.guest.observing import hooks
from cloche.guest.observing.lineage import effects, expressions, rules, statements, syntax, values
from cloche.guest.observing.lineage.scope import Scope
from cloche.guest.observing.lineage.values import NO_WORDS, NOTHING, PATCHED, Step, Use, Value, Words, merged
from cloche.guest.observing.sources import source_of

PRINTS = frozenset({"print", "display", "pprint"})
FILE_ENDING = re.compile(
    r"\.(?:[ct]sv|txt|jsonl?|xls[xmb]?|ods|parquet|feather|arrow|dat|gz|zip|db|sqlite"
    r"|pdf|docx|pptx|xml|html|md|log|np[yz]|png|jpe?g)(?=['\"]|$)"
)
_FILE_NAME = re.compile(r"(?:^|(?<=['\"]))[^'\"\n]{1,200}" + FILE_ENDING.pattern)

_MAX_DEPTH = 6
_STATISTICS = frozenset(
    {"sum", "mean", "median", "std", "var", "min", "max", "count", "size", "len", "nunique", "n_unique", "describe"}
    | {"corr", "quantile", "value_counts", "idxmax", "idxmin", "first", "last", "mode", "skew", "average", "nansum"}
    | {"nanmean", "nanmedian", "nanstd", "fmean", "fsum", "stdev", "corrcoef", "percentile"}
)
_NARROWS = frozenset(
    {"head", "tail", "nlargest", "nsmallest", "sample", "take", "query", "filter", "get_group", "xs", "limit", "top_k"}
)
_SCHEMA = frozenset({"info", "keys", "type", "isinstance", "collect_schema"})
_QUERIES = frozenset({"query", "eval", "sql", "execute", "aggregate", "project", "ols", "glm", "logit", "filter"})
_WRITES = re.compile(r"to_(?!num|date|time).*|write.*|save.*|sink_.*|dump|remove|unlink|exists|isfile|getsize|.*Writer")
_TABLE_MADE = re.compile(r"\b(?:create\b[\w\s]*?\b(?:table|view)|insert\s+into)\s+(?:if not exists\s+)?(\w+)", re.I)
_WHERE = re.compile(r"\bwhere\b", re.IGNORECASE)
_SQL_STATISTIC = re.compile(r"\b(sum|avg|count)\s*\(([^()]*)", re.IGNORECASE)


def value_of(scope: Scope, node: ast.Call) -> Value:
    verb = syntax.verb_of(node)
    if verb in ("run_cell_magic", "run_line_magic") and syntax.constant(node.args[0]) == "time":
        return _timed(scope, str(syntax.constant(node.args[-1])))
    owner = node.func.value if isinstance(node.func, ast.Attribute) else None
    receiver = expressions.value_of(scope, owner) if owner else NOTHING
    if verb in ("execute", "sql") and owner and not _is_frame(scope, owner):
        receiver = NOTHING  # a connection holds only its last result
    given = [*node.args, *(each.value for each in node.keywords)]
    arguments = [expressions.value_of(scope, each) for each in given]
    if verb in PRINTS:
        scope.output(syntax.label_of(node), merged(*(rules.concluded(each) for each in arguments)))
        return NOTHING
    if definition := _definition(scope, node.func):
        return _inside(scope, definition, node, arguments)

    is_method = owner is not None and not _is_module(scope, owner)
    pairs = [(receiver, owner)] * is_method + list(zip(arguments, given, strict=True))
    operands = [(value, getattr(each, "id", "")) for value, each in pairs if _may_be_table(value, each)]
    texts = frozenset(text for each in arguments for text in each.texts)
    value = _result(scope, node, receiver, arguments, texts)
    if verb in ("sql", "execute", "query"):
        value, tables = _of_sql(scope, value, texts)
        operands += tables
    events = scope.events_at(node)
    if events:
        by_column = verb == "apply" and getattr(given[0], "attr", "").startswith("to_")
        call = effects.Call(
            verb, operands, syntax.texts_in(scope.statement) if events[0].findings else texts, by_column
        )
        value = scope.after(value, events, call)
    if not any(event.step == "read" for event in events):
        value = _with_files(value, node, texts)
    if not any(event.measures for event in events):
        value = _unwatched_statistic(node, value, texts)
    return _stored(scope, node, value, texts)


def _is_module(scope: Scope, node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and type(scope.namespace.get(node.id)) is ModuleType


def _is_frame(scope: Scope, node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and type(scope.namespace.get(node.id)).__name__ == "DataFrame"


def _may_be_table(value: Value, node: ast.expr | None) -> bool:
    is_option = isinstance(node, ast.Constant | ast.List) or (value.texts and not value.is_data)
    return not is_option and not (isinstance(node, ast.Attribute) and node.attr == "merge")


def _result(scope: Scope, node: ast.Call, receiver: Value, arguments: list[Value], texts: Words) -> Value:
    verb = syntax.verb_of(node)
    if verb in _SCHEMA or (verb == "list" and node.args and _is_frame(scope, node.args[0])):
        return NOTHING
    if not receiver.is_data and not receiver.narrowed:  # a function, whose first table is its subject
        at = next((at for at, each in enumerate(arguments) if each.is_data), None)
        receiver, arguments = (
            (NOTHING, arguments) if at is None else (arguments[at], arguments[:at] + arguments[at + 1 :])
        )
    if verb == "assign":
        return _assigned(scope, node, receiver, arguments)
    if verb == "rename" or (verb == "drop" and _drops_columns(node)) or verb == "astype":
        return values.done(_renamed(node, receiver), verb)
    given = [*node.args, *(each.value for each in node.keywords)]
    called = [_called_back(scope, each, merged(receiver, *arguments)) for each in given]
    if verb == "pipe" and called and called[0] is not None:
        return called[0]
    others = merged(*arguments, *filter(None, called))
    others = values.whole(others) if any(name.startswith("<") for name in others.columns) else others
    words = texts | syntax.words_in(texts) if verb in _QUERIES else texts
    if verb in _NARROWS or verb == "drop":
        return _narrowed(scope, verb, merged(receiver, _unread(node, receiver)), others, words)
    if verb in ("groupby", "group_by", "where", "mask", "sort_values", "isin"):
        others = values.unpicked(others)._replace(columns={})
    value = values.done(merged(values.naming(receiver, words), others), verb)._replace(texts=NO_WORDS)
    if verb == "fit" and given:
        value = values.done(value, values.FITTED)
    if verb == "fillna" and others.is_data and not others.flaws and _is_fallback(given):
        value = values.done(value, PATCHED)
    if syntax.keyword(node, "x") or syntax.keyword(node, "y"):  # a chart shows the columns that it names
        value = values.naming(value, texts, pick=True)._replace(columns={})
    if value.is_data or value.narrowed or verb in ("DataFrame", "Series", "LazyFrame"):
        return value
    return Value(texts=texts | receiver.texts)  # a path keeps its file's name, and a polars expression its columns'


def _is_fallback(given: list[ast.expr]) -> bool:
    """Gaps are filled from a second try, and not with a constant or an average."""
    return not any(syntax.verb_of(call) in _STATISTICS for each in given for call in syntax.calls_in(each))


def _drops_columns(node: ast.Call) -> bool:
    return bool(syntax.keyword(node, "columns")) or syntax.constant(syntax.keyword(node, "axis")) in (1, "columns")


def _renamed(node: ast.Call, value: Value) -> Value:
    names = syntax.keyword(node, "columns")
    for old, new in zip(names.keys, names.values, strict=True) if isinstance(names, ast.Dict) else ():
        column = values.selected(value, frozenset([str(syntax.constant(old))]))
        value = values.with_column(value, str(syntax.constant(new)), column)
    return value


def _assigned(scope: Scope, node: ast.Call, frame: Value, arguments: list[Value]) -> Value:
    for each, given in zip(node.keywords, arguments[-len(node.keywords) :], strict=False):
        column = _called_back(scope, each.value, frame) or given
        frame = values.with_column(frame, each.arg, column) if each.arg else merged(frame, column)
    return frame


def _unread(node: ast.Call, table: Value) -> Value:
    """`read_csv(...).head(n)` reads the first rows as surely as `nrows` does."""
    owner = getattr(node.func, "value", None)
    if syntax.verb_of(node) != "head" or not isinstance(owner, ast.Call) or len(table.steps) != 1:
        return NOTHING
    count, (_, rows, name) = syntax.constant(node.args[0]) if node.args else 5, table.steps[0]
    if not syntax.verb_of(owner).startswith("read_") or type(count) is not int or not rows or not 0 < count < rows:
        return NOTHING
    return Value({values.text_of({"kind": "partial", "count": count, "rows": rows, "file": name}): Use()})


def _narrowed(scope: Scope, verb: str, value: Value, mask: Value, words: Words) -> Value:
    value = rules.unless_totals_named(value, lambda: words)
    if verb == "query":
        mask = merged(mask, *(scope.get(word) for word in words if any(f"@{word}" in text for text in words)))
    if verb in ("nlargest", "nsmallest", "top_k"):
        return values.filtered(values.naming(value, words, pick=True))
    return values.filtered(value, merged(mask, values.naming(value, words, pick=True)) if words else mask)


def _definition(scope: Scope, node: ast.expr) -> tuple[syntax.Function, str] | None:
    if isinstance(node, ast.Lambda):
        return node, scope.filename
    if isinstance(node, ast.Name):
        return scope.functions.get(node.id) or syntax.definition_of(scope.namespace.get(node.id))
    if isinstance(node, ast.Attribute) and _is_module(scope, node.value):
        return syntax.definition_of(vars(scope.namespace[syntax.root_name(node)]).get(node.attr))
    return None


def _called_back(scope: Scope, node: ast.expr, subject: Value) -> Value | None:
    """What a function gives that is handed to `apply`, `pipe`, `assign` and their kin."""
    if not (definition := _definition(scope, node)):
        return None
    parameters = definition[0].args
    required = len(parameters.posonlyargs + parameters.args) - len(parameters.defaults)
    return _inside(scope, definition, None, [subject] * max(required, 1))


def _inside(
    scope: Scope, definition: tuple[syntax.Function, str], call: ast.Call | None, arguments: list[Value]
) -> Value:
    function, filename = definition
    if scope.depth >= _MAX_DEPTH:
        return merged(*arguments)
    names = [each.arg for each in function.args.posonlyargs + function.args.args]
    defaults = [expressions.value_of(scope, each) for each in function.args.defaults]
    count = len(call.args) if call else len(arguments)
    keywords = [each.arg or "" for each in call.keywords] if call else []
    own = dict(scope.locals or {}) if isinstance(function, ast.Lambda) else {}
    own |= dict(zip(names[::-1], defaults[::-1], strict=False)) | dict(zip(names, arguments[:count], strict=False))
    own |= dict(zip(keywords, arguments[count:], strict=False))
    if function.args.vararg:
        own[function.args.vararg.arg] = merged(*arguments[len(names) : count])
    outer = scope.locals, scope.returned, scope.filename, scope.loops
    scope.locals, scope.returned, scope.filename, scope.loops = own, [], filename, 0
    scope.depth += 1
    if isinstance(function, ast.Lambda):
        scope.returned.append(expressions.value_of(scope, function.body))
    else:
        statements.follow(scope, function.body)
        for name in (name for each in function.body if isinstance(each, ast.Global) for name in each.names):
            scope.variables[name] = own.get(name, scope.get(name))
    result = merged(*scope.returned)
    scope.depth -= 1
    scope.locals, scope.returned, scope.filename, scope.loops = outer
    if call and not result.is_data:
        _hand_back(scope, call, names, own)
    return result


def _hand_back(scope: Scope, call: ast.Call, names: list[str], own: dict[str, Value]) -> None:
    """A function that returns nothing may have changed the columns of a frame that it was given."""
    for name, given in zip(names, call.args, strict=False):
        if isinstance(given, ast.Name) and own[name].columns:
            scope.change(given.id, scope.get(given.id)._replace(columns=own[name].columns))


def _timed(scope: Scope, code: str) -> Value:
    body = ast.parse(code).body
    outer = scope.filename
    for statement in body:
        scope.filename = "<timed eval>" if isinstance(statement, ast.Expr) and len(body) == 1 else "<timed exec>"
        statements.follow(scope, [statement])
    scope.filename = outer
    return NOTHING


def _of_sql(scope: Scope, value: Value, texts: Words) -> tuple[Value, list[tuple[Value, str]]]:
    """A query rests on the variables and stored tables that it names."""
    words = syntax.words_in(texts) if any(re.search(r"\bfrom\b", text, re.IGNORECASE) for text in texts) else NO_WORDS
    found = [(scope.variables.get(f"<table {word.lower()}>") or scope.get(word), word) for word in sorted(words)]
    tables = [(table, word) for table, word in found if table.is_data]
    value = merged(value, *(values.naming(table, words) for table, _ in tables))._replace(texts=NO_WORDS)
    return value, tables


def _stored(scope: Scope, node: ast.Call, value: Value, texts: Words) -> Value:
    verb = syntax.verb_of(node)
    made = [found[1] for text in texts if (found := _TABLE_MADE.search(text))] if verb in ("sql", "execute") else []
    for name in made or (texts if verb == "register" else ()):
        scope.variables[f"<table {name.lower()}>"] = value
        return NOTHING
    return value


def _with_files(value: Value, node: ast.Call, texts: Words) -> Value:
    """A file that the call names has been read, by something that no watcher sees."""
    verb = syntax.verb_of(node)
    if not any("." in text for text in texts) or _WRITES.fullmatch(verb) or not texts.isdisjoint({"w", "wb", "a", "x"}):
        return value
    names = {name for text in texts for name in _FILE_NAME.findall(text)}
    reading = sys.modules.get("cloche.guest.observing.watchers.reading")
    for source, content in map(source_of, sorted(names)[:10]):
        if source and verb not in ("Path", "join", "str") and source.name not in {each.name for each in value.sources}:
            read = Value(sources=(source,), steps=(Step("read", None, source.name),))
            with hooks.harmless():
                if reading:
                    read, _ = effects.applied(NOTHING, [reading.of_named_file(source, content)], effects.Call())
            value = merged(read, value._replace(texts=NO_WORDS))
    return value


def _unwatched_statistic(node: ast.Call, value: Value, texts: Words) -> Value:
    """Of numpy, polars, SQL or Python itself. Only the code shows that it is one."""
    verb = syntax.verb_of(node)
    if not value.marks and not value.columns:
        return value
    if verb in _STATISTICS and syntax.constant(syntax.keyword(node, "axis")) not in (1, "columns"):
        return rules.concluded(value._replace(columns={}) if verb == "len" else value, verb)
    asked: list[tuple[str, Words]] = []
    if verb in ("select", "agg"):
        inner = [call for each in (*node.args, *node.keywords) for call in syntax.calls_in(each)]
        asked = [(syntax.verb_of(call), syntax.texts_in(call)) for call in inner if syntax.verb_of(call) in _STATISTICS]
    elif verb in ("sql", "execute", "query", "aggregate"):
        value = values.done(value, values.NARROWED) if any(map(_WHERE.search, texts)) else value
        found = [each for text in texts for each in _SQL_STATISTIC.findall(text)]
        asked = [(name.lower().replace("avg", "mean"), syntax.words_in(frozenset([inside]))) for name, inside in found]
    results = [rules.concluded(values.used(value, Use(words, words)), statistic) for statistic, words in asked]
    return merged(*results) if results else value
