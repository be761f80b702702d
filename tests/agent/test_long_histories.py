"""Once the model's context is full a turn reads no more, its prompt keeps its start, and what must last is kept."""

import itertools
import json
import re
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.agent.context import excerpt as excerpts
from cloche.agent.context.excerpt import Excerpt, Held
from cloche.core.answers import Answer, AnswerStatus, CodeTool, FunctionTool, Question, user_message
from cloche.core.errors import InvalidInput
from cloche.core.events import fold
from cloche.core.ids import new_id
from cloche.core.paging import Window, every
from cloche.core.settings import load_settings
from cloche.core.transcript import CodeRun, FunctionCall, FunctionResult, Message
from cloche.engine.engine import Engine
from cloche.store.sql import codec
from tests.support.responses import SALES
from tests.support.scripted import Call, Run, Say, ScriptedModel

TENANT, WAYS = "acme", ("conversation", "chain")
RULE = Message(id="rule", role="system", text="Answer in French.")


@pytest.fixture(scope="module")
def model():
    with closing(ScriptedModel()) as scripted:
        yield scripted


@pytest.fixture(scope="module")
def engine(model, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    sizes = {"small": 1200, "medium": 4000, "large": 64_000}
    tables = (f'[models.{name}]\nurl = "{model.url}"\ncontext_tokens = {size}\n' for name, size in sizes.items())
    (home / "cloche.toml").write_text("\n".join(tables))
    with closing(Engine(load_settings(home=home, survive_power_loss=False), lasting=False)) as opened:
        yield opened


@pytest.fixture
def decoded(monkeypatch):
    """The size of each record that is read from the store."""
    sizes, decode = [], codec.decode
    monkeypatch.setattr(codec, "decode", lambda data, kind: sizes.append(len(data)) or decode(data, kind))
    return sizes


class Talk:
    def __init__(self, engine, way, **fields):
        self.engine, self.fields, self.last = engine, {"model": "small", "interpreter": None} | fields, None
        self.id = engine.agent.conversations.create(TENANT).id if way == "conversation" else None

    def ask(self, *items, **fields):
        link = {"conversation_id": self.id} if self.id else {"previous_id": self.last and self.last.id}
        items = tuple(user_message(item) if isinstance(item, str) else item for item in items)
        self.last = fold(self.engine.agent.ask(TENANT, Question(items=items, **self.fields | link | fields)))
        assert self.last.status is AnswerStatus.COMPLETED, self.last.error
        return self.last


def question(number):
    return f"Question {spelt(number)}. " + "Tell me more of it. " * 16


def spelt(number):
    return f"{number:04}".translate(str.maketrans("0123456789", "abcdefghij"))


def pairs(count):
    said = (
        (user_message(question(n)), Message(id=new_id("msg_"), role="assistant", text="Oui.")) for n in range(count)
    )
    return list(itertools.chain(*said))


def changes_of_start(requests):
    """The requests that do not extend the one before, each with that one."""
    sent = [request["messages"] for request in requests]
    return [(old, new) for old, new in itertools.pairwise(sent) if new[: len(old)] != old]


@pytest.mark.parametrize("way", WAYS)
def test_a_turn_reads_and_stores_no_more_as_the_history_grows(engine, model, decoded, way):
    model.script(Say("Oui."))
    talk, read, stored = Talk(engine, way), [], []
    first = talk.ask(RULE, question(0))
    for number in range(1, 48):
        decoded.clear()
        stored.append(len(codec.encode(talk.ask(question(number)))))
        read.append(len(decoded))
    assert max(read[-12:]) <= max(read[12:24])
    assert max(stored[-12:]) <= max(stored[12:24]) + 20  # the digits of its times
    assert 6 < len(changes_of_start(model.requests)) < 16
    assert model.shown("system") == RULE.text
    assert [notice.code for notice in talk.last.notices] == ["history_shortened"]

    assert talk.ask("All of it?", model="large").notices == ()
    assert model.shown("user").count("Question") == 48
    assert engine.agent.inputs(TENANT, first.id)[1].text == question(0)


@pytest.mark.parametrize("way", WAYS)
def test_the_prompt_changes_only_when_turns_go_and_their_runs_stay_evidence(engine, model, way):
    upload = engine.containers.uploads.add(TENANT, "sales.csv", [SALES])
    talk = Talk(engine, way, model="medium", interpreter=CodeTool(file_ids=(upload.id,)))
    turns = ([Run(f"total = sum(range({1001 + n})); print(total)", text="Voyons."), Say("Oui.")] for n in range(12))
    model.script(*itertools.chain(*turns))
    for number in range(12):
        talk.ask(question(number) * 3)
    changes = changes_of_start(model.requests)
    for old, new in changes:
        assert re.search(r"Question \w+", json.dumps(old))[0] not in json.dumps(new)
    assert changes
    assert model.shown("user").count(f"{upload.id}-sales.csv (") == 1
    assert "500500" not in json.dumps(model.requests[-1])
    model.script(Say("The first total was 500,500."))
    assert [claim.verdict for claim in talk.ask("And the first total?").grounding.claims] == ["supported"]


def test_items_added_in_bulk_keep_their_rules_files_ids_and_limit(engine, model, decoded, monkeypatch):
    upload, conversations = engine.containers.uploads.add(TENANT, "sales.csv", [SALES]), engine.agent.conversations
    talk, first = Talk(engine, "conversation", model="medium"), user_message("Here it is.", (upload.id,))
    conversations.add_items(TENANT, talk.id, [RULE, first, *pairs(300)])
    model.script(Say("Oui."))
    talk.ask("Hello.")
    decoded.clear()
    talk.ask(replace(first, file_ids=()))
    conversations.add_items(TENANT, talk.id, [RULE])
    aside = talk.ask("And aside?", conversation_id=None, aside_from=talk.id, store=False, interpreter=CodeTool())
    assert len(decoded) < 300
    assert (aside.file_ids, model.shown("system").count(RULE.text)) == ((upload.id,), 2)
    ids = [item.id for item in conversations.items(TENANT, talk.id)]
    assert len(set(ids)) == len(ids) == 602 + 5
    monkeypatch.setattr("cloche.agent.conversations.MAX_ITEMS", len(ids))
    with pytest.raises(InvalidInput, match="at most"):
        talk.ask("One more.")


def test_a_chain_goes_on_from_a_long_conversation_and_past_a_deleted_answer(engine, model, decoded):
    model.script(Say("Oui."))
    talk, chain = Talk(engine, "conversation"), Talk(engine, "chain")
    engine.agent.conversations.add_items(TENANT, talk.id, [RULE, *pairs(300)])
    chain.last = talk.ask("Fork here.")
    talk.ask("Later.")
    second = chain.ask("Second.")
    decoded.clear()
    chain.ask("Third.")
    assert len(decoded) < 60
    assert model.shown("user").split()[-4:] == ["Fork", "here.", "Second.", "Third."]
    assert model.shown("system") == RULE.text
    engine.agent.delete(TENANT, second.id)
    chain.ask("Fourth.")
    assert model.shown("user").split() == ["Third.", "Fourth."]


def test_one_question_with_ever_more_calls_keeps_the_question(engine, model, decoded):
    model.script(Call("look", {"at": "the next page of it " * 40}))
    talk, read = Talk(engine, "chain", functions=(FunctionTool(name="look"),)), []
    (call,) = talk.ask("Look on.").calls
    for _ in range(30):
        decoded.clear()
        (call,) = talk.ask(FunctionResult(id=new_id("fco_"), call_id=call.call_id, output="Nothing.")).calls
        read.append(len(decoded))
    assert max(read) < 40  # there are 60 items
    assert "Look on." in model.shown("user")


def test_a_page_of_turns_reads_only_the_end(engine, decoded):
    store, talk, ids = engine._store, Talk(engine, "conversation"), []
    with store.database.write():
        for number in range(120):
            run = CodeRun(id=new_id("exec_"), code="1")
            answer = Answer(id=new_id("resp_"), created_at=0, model="m", status=AnswerStatus.COMPLETED, items=(run,))
            is_cell = number % 7 < 3 or 40 < number < 80
            if not is_cell:
                store.answers.add(TENANT, replace(answer, conversation_id=talk.id), (), expires_at=None)
            store.conversations.change(TENANT, talk.id, lambda old: old, [run])
            ids.append(run.id if is_cell else answer.id)
    decoded.clear()
    assert [turn.id for turn in engine.questions.turns(TENANT, talk.id, Window(limit=3)).items] == ids[:-4:-1]
    assert len(decoded) < 60
    pages = every(lambda window: engine.questions.turns(TENANT, talk.id, window), Window(limit=13))
    assert [turn.id for turn in pages] == ids[::-1]


@given(st.lists(st.tuples(st.sampled_from("qqarrcs"), st.integers(0, 900)), min_size=1, max_size=150))
def test_excerpts_stay_bounded_and_whole_as_a_history_grows(steps):
    excerpt, runs, asked, rules = Excerpt(context_chars=1000), [], None, []
    for number, (kind, size) in enumerate(steps):
        role = {"q": "user", "a": "assistant", "s": "system"}.get(kind)
        new = [Message(id=str(number), role=role, text=f"{number:{size}}")] if role else []
        new += [CodeRun(id=str(number), code="x" * size)] * (kind == "r")
        call = FunctionCall(id=str(number), call_id=str(number), name="f", arguments="x" * size)
        new += [call, FunctionResult(id=f"r{number}", call_id=call.call_id, output="")] * (kind == "c")
        runs += [new[0].id] * (kind == "r")
        rules += new * (kind == "s")
        asked = new[0] if kind == "q" else asked
        excerpt = replace(excerpt, recent=(*excerpt.recent, *(Held("talk", item) for item in new))).bounded()

    known = (*excerpt.older, *excerpt.items)
    assert sum(excerpts._chars(item) for _, item in excerpt.recent if item not in rules) <= 3000
    assert asked is None or asked in excerpt.items
    assert set(rules[:10] + rules[-40:]) <= set(known)
    assert not isinstance(excerpt.recent[0].item, FunctionResult)
    read = [item.id for item in known if isinstance(item, CodeRun)]
    assert excerpt.recalled(read) == Excerpt().recalled(runs)
