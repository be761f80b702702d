"""The model loop: the model writes code, reads what it did, and answers, until the answer traces or the budget ends."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from cloche.agent.asking import Asker
from cloche.agent.calling import Calls
from cloche.agent.context.prompt import last_question
from cloche.agent.review import Reviewed, Reviewer
from cloche.agent.rounds import Rounds
from cloche.agent.task import Stopped, Task
from cloche.agent.tools import Malformed, call_of
from cloche.core.answers import AnswerStatus
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ModelError
from cloche.core.events import Event, Noticed, Thinking
from cloche.core.executions import Cell, Execution, Notice, Status
from cloche.core.ids import new_id
from cloche.core.policy import GuardLevel
from cloche.core.transcript import CodeRun, FunctionCall
from cloche.guard import structured
from cloche.models.port import (
    Briefed,
    Called,
    Entry,
    ModelReply,
    ModelTimeout,
    Returned,
    Said,
)

MAX_WASTED_REPLIES = 3
"""Replies that neither ran code nor answered, before the model is made to answer."""
MAX_PAUSES = 3
"""Pauses in the work on one question. Clients go on by themselves, so the last budget must end in an answer."""
_ANSWER_NOW = "Answer now from the output that you have, and say what is left undone."
_SAME_RESULT = "You have run this code before, with the same result. Give your answer now."
_SAME_ERROR = "This code failed in the same way before. Change it, or say what is wrong."
_WAIT_LOST = Notice(
    "waiting_code_lost",
    "The code that waited for the caller's functions was lost with its server or container, and did not finish.",
)


@dataclass(frozen=True)
class Ending:
    reviewed: Reviewed
    calls: tuple[FunctionCall, ...] = ()
    status: AnswerStatus = AnswerStatus.COMPLETED


class Loop:
    """Used once. `asker.usage` and `without_text` account for what was done, also when `run` raises."""

    def __init__(self, task: Task, emit: Callable[[Event], None], cancellation: Cancellation) -> None:
        self._task, self._question, self._emit, self._cancellation = task, task.question, emit, cancellation
        self.asker = Asker(task, self._notice)
        self._rounds = Rounds(task, emit, cancellation)
        self._reviewer = Reviewer(
            question=task.question,
            items=task.history.known,
            container=task.container,
            executions=self._rounds.executions,
            max_chars=self.asker.max_output_chars,
            cancellation=cancellation,
        )
        self._budget_reason: str | None = None
        self._choice = task.tools.first_choice
        self._noticed: set[Notice] = set()
        self._wasted = 0
        self._closed = self._choice == "none"
        self._paused = False
        self._resumed: tuple[Entry, ...] = ()

    def resume(self) -> Ending | None:
        """Before `run`: finish a cell that waits for the caller's functions. It ends the answer if it calls more."""
        run, call_id = self._rounds.resume(), new_id("call_")
        if run is None:
            return None
        if isinstance(run, tuple):
            return Ending(self.without_text(GuardLevel.REPORT), calls=self._to_hand_over(run))
        if run.execution:
            returned = self._returned(call_id, run.execution)
        else:
            self._notice(_WAIT_LOST)
            returned = Returned(call_id, f"{_WAIT_LOST.message} Run it again if you need it.")
        self._resumed = (call_of(call_id, run.code, run.language), returned)
        return None

    def run(self, briefing: Briefed | None) -> Ending:
        self._reviewer = replace(self._reviewer, briefing=briefing)
        self._rounds.start_clock()
        self.asker.begin(briefing)
        if self._resumed:
            self.asker.add(*self._resumed)
        draft = self._draft(repairing=False)
        if isinstance(draft, Ending):
            return draft
        first = self._reviewed(draft)
        fault = self._fault_in(first.draft)
        advice = first.judgement.repair
        if fault and first.has_failed_references:
            advice = f"{advice}\nIt must be JSON in the schema, but {fault}."
        elif fault:
            advice = f"Your answer must be JSON in the schema, but {fault}."
            self._choice = "none"  # only then can the model's server hold it to the schema
        if not advice or self._budget_reason or not (fault or self._task.container):
            return self._checked(first)
        self.asker.add(Said("assistant", draft), Said("user", advice))
        try:
            mended = self._draft(repairing=True)
        except ModelError:
            if self._cancellation.cancelled or fault:
                raise
            mended = ""  # the first answer, with what does not trace marked, is better than none
        return mended if isinstance(mended, Ending) else self._checked(self._reviewed(mended or draft))

    def without_text(self, level: GuardLevel, stopped_by: str | None = None) -> Reviewed:
        """Accounts for what ran, when there is no answer to judge."""
        return self._reviewer.review("", level, stopped_by or self._budget_reason, lists_files=not stopped_by)

    def _reviewed(self, text: str) -> Reviewed:
        reviewed = self._reviewer.review(text, self._task.policy.guard, self._budget_reason)
        if self._cancellation.cancelled and reviewed.has_failed_references:
            raise Stopped
        return reviewed

    def _draft(self, *, repairing: bool) -> str | Ending:
        """The model's next answer, unjudged; or an ending that leaves nothing to repair."""
        while reply := self._ask(repairing):
            repairing = False
            text = structured.bare_json(reply.text) if self._question.output_schema is not None else reply.text
            if reply.cut_short:  # half of a call must not run
                return Ending(self._reviewed(text), status=AnswerStatus.INCOMPLETE)
            if not reply.calls and text.strip():
                self._reviewer = replace(self._reviewer, doubt=reply.doubt)
                return text
            was_told_to_answer = self._budget_reason is not None or self._wasted >= MAX_WASTED_REPLIES
            if was_told_to_answer and self._closed:
                self._budget_reason = self._budget_reason or "The model kept replying without an answer."
                return text
            if calls := self._act_on(reply):
                return Ending(self.without_text(GuardLevel.REPORT), calls=calls)
            if self._paused:
                return Ending(self.without_text(GuardLevel.REPORT), status=AnswerStatus.PAUSED)
            if self.asker.tokens_left == 0:
                stopped = self.without_text(self._task.policy.guard, "max_output_tokens was reached.")
                return Ending(stopped, status=AnswerStatus.INCOMPLETE)
        return ""

    def _ask(self, repairing: bool) -> ModelReply | None:
        """None when the time is up."""
        while True:
            if self._cancellation.cancelled:
                raise Stopped
            if not (left_s := self._rounds.budget.remaining_s(time.monotonic())):
                break
            self._emit(Thinking(repairing))
            try:
                reply = self.asker.reply(self._choice, left_s, self._cancellation)
            except ModelTimeout:
                if not self._rounds.executions:
                    raise
                break
            if reply is not None:
                self._choice = "none" if self._closed else "auto"
                return reply
        self._budget_reason = self._rounds.budget.overdrawn(math.inf)
        return None

    def _notice(self, notice: Notice) -> None:
        if notice not in self._noticed:
            self._noticed.add(notice)
            self._emit(Noticed(notice))

    def _act_on(self, reply: ModelReply) -> tuple[FunctionCall, ...]:
        """Run the reply's code and tell the model the results. Returns the calls that are the caller's to make."""
        ran_before = len(self._rounds.executions)
        calls = reply.calls if self._question.parallel_calls else reply.calls[:1]
        theirs: list[FunctionCall] = []
        results: list[Returned] = []
        for call in calls:
            meaning = Malformed(f"Nothing ran. {_ANSWER_NOW}") if self._closed else self._task.tools.read(call)
            if meaning is None:
                theirs.append(self._hand_over(call, theirs))
            elif isinstance(meaning, Cell):
                if isinstance(ran := self._run(call.call_id, meaning), tuple):
                    return (*theirs, *self._to_hand_over(ran))
                results.append(ran)
            else:
                results.append(Returned(call.call_id, meaning.advice))
        if not calls:
            self.asker.add(Said("user", "Your reply was empty. Give your answer."))
        else:
            self.asker.add(*([Said("assistant", reply.text)] if reply.text.strip() else []), *calls, *results)
        self._wasted += len(self._rounds.executions) == ran_before
        if self._budget_reason or self._wasted >= MAX_WASTED_REPLIES:
            self._closed, self._choice = True, "none"
        return tuple(theirs)

    def _hand_over(self, call: Called, others: list[FunctionCall]) -> FunctionCall:
        """The model's own id is kept where it can be, since some servers hang state on it."""
        taken = {item.call_id for item in (*self._task.history.items, *others) if isinstance(item, FunctionCall)}
        call_id = call.call_id if call.call_id and call.call_id not in taken else new_id("call_")
        name = self._task.tools.callers_names[call.name]
        return FunctionCall(id=new_id("fc_"), call_id=call_id, name=name, arguments=call.arguments or "{}")

    def _to_hand_over(self, calls: Calls) -> Calls:
        return calls if self._question.parallel_calls else calls[:1]

    def _run(self, call_id: str, cell: Cell) -> Returned | Calls:
        """What the model is told about its cell, or the calls that the cell waits for."""
        if self._cancellation.cancelled:
            raise Stopped
        # The budget has run out only when it stops something: an answer may use its last round.
        if reason := self._rounds.budget.exhausted(time.monotonic()):
            self._paused = self._may_pause()
            self._budget_reason = None if self._paused else reason
            return Returned(call_id, f"Nothing ran. {reason} {_ANSWER_NOW}")
        outcome = self._rounds.run(cell)
        return outcome if isinstance(outcome, tuple) else self._returned(call_id, outcome)

    def _returned(self, call_id: str, execution: Execution) -> Returned:
        self._budget_reason = self._rounds.budget.overdrawn(time.monotonic())
        view = self._task.sight.of_cell(execution)
        words = view.after(self._steer(execution))
        return Returned(call_id, words, execution, self.asker.max_output_chars, view.pictures)

    def _may_pause(self) -> bool:
        """A pause renews only the budget of rounds, and at most `MAX_PAUSES` times for one question."""
        items = self._task.history.items
        earlier = sum(isinstance(item, CodeRun) for item in items[last_question(items) :])
        has_pauses_left = earlier < MAX_PAUSES * self._rounds.budget.rounds
        return self._question.may_pause and has_pauses_left and not self._rounds.budget.overdrawn(time.monotonic())

    def _steer(self, execution: Execution) -> str:
        """Small models run one cell again and again, where they should answer."""
        repeats = sum(_gist(earlier) == _gist(execution) for earlier in self._rounds.executions[:-1])
        if not repeats:
            return ""
        if execution.status is Status.OK or repeats > 1:
            self._choice = "none"
        return _SAME_RESULT if execution.status is Status.OK else _SAME_ERROR

    def _fault_in(self, draft: str) -> str | None:
        schema = self._question.output_schema
        return structured.fault_in(draft, schema) if schema is not None and not self._budget_reason else None

    def _checked(self, reviewed: Reviewed) -> Ending:
        if fault := self._fault_in(reviewed.draft):
            raise ModelError(f"The model's answer does not fit the output schema: {fault}.", code="invalid_output")
        return Ending(reviewed)


def _gist(execution: Execution) -> tuple[object, ...]:
    error = execution.error and (execution.error.name, execution.error.message)
    return execution.code.split(), execution.status, execution.stdout, execution.result, error
