"""Answers questions. Each answer is worked out in a thread of its own, and whoever asked follows its events."""

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import cast

from cloche.agent import conclusion
from cloche.agent.calling import Calling
from cloche.agent.cells import Cells
from cloche.agent.container import AnswerContainer
from cloche.agent.context.excerpt import attached
from cloche.agent.context.history import recall
from cloche.agent.context.memory import Memory, Recall
from cloche.agent.context.profiles import Profiles
from cloche.agent.conversations import Conversations, check_room
from cloche.agent.jobs import Job, Queues, events_of_items
from cloche.agent.loop import Loop
from cloche.agent.pictures import Sight
from cloche.agent.running import Running
from cloche.agent.scaling import Scaler
from cloche.agent.task import Stopped, Task
from cloche.agent.tools import Tools
from cloche.containers.service import Containers
from cloche.core.actors import Actor
from cloche.core.answers import Answer, AnswerStatus, Question
from cloche.core.cancellation import Cancellation
from cloche.core.delivery import Delivery
from cloche.core.errors import InvalidInput, NotFound
from cloche.core.events import CodeFinished, CodeStarted, Event, Finished, Noticed, Started, Thinking
from cloche.core.ids import new_id
from cloche.core.paging import Page, Window
from cloche.core.references import Evaluation
from cloche.core.retention import Keep, Term
from cloche.core.settings import Settings
from cloche.core.transcript import Item
from cloche.core.verdicts import PROFILE, Grounding, unquoted
from cloche.guard import structured
from cloche.models.port import Briefed
from cloche.models.registry import Models
from cloche.receipts.issuing import Receipts
from cloche.store.store import Store

_POLL_S = 0.5


class Agent:
    def __init__(
        self, settings: Settings, store: Store, containers: Containers, receipts: Receipts, profiles: Profiles
    ) -> None:
        self._settings, self._store, self._containers = settings, store, containers
        self._receipts, self._profiles = receipts, profiles
        self._scaler = Scaler(store, containers)
        self.models = Models(settings)
        self._memory = Memory()
        self.running = Running(store, in_cluster=bool(settings.database_url))
        self.conversations = Conversations(settings, store, containers, self.running.stop_in)
        self.queues = Queues(store.locks if settings.database_url else None)
        self.cells = Cells(store, containers, self.conversations, self.running, self.queues)

    def ask(self, tenant: str, question: Question, cancellation: Cancellation | None = None) -> Iterator[Event]:
        """A bad request raises here. The last event holds the answer.

        Cancelling, or dropping the iterator, stops the work. A background answer goes on, and only the events stop.
        """
        job, cancellation = self._start(tenant, question), cancellation or Cancellation()
        return self._read_out(tenant, job.follow(cancellation) if question.background else job.lead(cancellation))

    def start(self, tenant: str, question: Question) -> Answer:
        """Begin a background answer, and return it as it stands."""
        return self._start(tenant, replace(question, background=True)).first

    def follow(self, tenant: str, answer_id: str, leaving: Cancellation) -> Iterator[Event]:
        """A stored answer's events from the start, whether it is finished or in progress, here or elsewhere."""
        answer = self._stored(tenant, answer_id)
        job = self.running.find(tenant, answer_id)
        return self._read_out(tenant, job.follow(leaving) if job else self._replay(tenant, answer, leaving))

    def answer(self, tenant: str, answer_id: str) -> Answer:
        answer = self._stored(tenant, answer_id)
        self._hand_out(tenant, answer)
        return answer

    def _read_out(self, tenant: str, events: Iterator[Event]) -> Iterator[Event]:
        with closing(cast(Generator[Event, None, None], events)):
            for event in events:
                if isinstance(event, Finished):
                    self._hand_out(tenant, event.answer)
                yield event

    def _hand_out(self, tenant: str, answer: Answer) -> None:
        """Marks notices as delivered, but only for a completed answer: the model may not have read another's."""
        if Actor.of(tenant).user not in (None, answer.user):
            return  # someone who reads a colleague's answer has not told that colleague
        for execution in answer.executions if answer.status is AnswerStatus.COMPLETED else ():
            self._containers.hand_out(tenant, execution)

    def _stored(self, tenant: str, answer_id: str) -> Answer:
        answer = self._store.answers.get(tenant, answer_id)
        if answer is None:
            raise NotFound(f"There is no response {answer_id!r}.", param="response_id")
        return self._filled(tenant, answer)

    def answers(self, tenant: str, window: Window, conversation_id: str | None = None) -> Page[Answer]:
        page = self._store.answers.page(tenant, window, conversation_id)
        return Page([self._filled(tenant, answer) for answer in page.items], page.has_more)

    def inputs(self, tenant: str, answer_id: str) -> tuple[Item, ...]:
        return self._store.answers.inputs(tenant, self._stored(tenant, answer_id).id)

    def item(self, tenant: str, item_id: str) -> Item:
        """An item of any stored answer or conversation."""
        item = self._store.answers.item(tenant, item_id)
        if item is None:
            raise NotFound(f"There is no item {item_id!r}. Items are kept only with `store`.", param="input")
        return item

    def grounding(self, tenant: str, answer_id: str) -> Grounding:
        grounding = self._store.answers.grounding(tenant, answer_id)
        if grounding is None:
            raise NotFound(f"There is no finished reply with the id {answer_id!r}.", param="reply_id")
        return grounding

    def cancel(self, tenant: str, answer_id: str) -> Answer:
        """A finished answer stays as it is."""
        self._stored(tenant, answer_id)
        self.running.stop(tenant, answer_id)
        self._store.answers.cancel(tenant, answer_id)
        return self._stored(tenant, answer_id)

    def delete(self, tenant: str, answer_id: str) -> None:
        """With its automatic container and the files that came in its request, unless something else uses them."""
        self.cancel(tenant, answer_id)
        self._containers.delete_ended(tenant, self._store.deletion.answer(tenant, answer_id))

    def close(self) -> None:
        self.running.close()
        self.models.close()

    def _start(self, tenant: str, question: Question) -> Job:
        if question.conversation_id:
            tenant = self.conversations.acting_in(tenant, question.conversation_id)
        task = self._prepare(tenant, question)
        answer = Answer(
            id=question.answer_id or new_id(question.id_prefix),
            created_at=time.time(),
            model=task.model.name,
            container_id=task.container_id,
            file_ids=task.file_ids,
            conversation_id=question.conversation_id,
            previous_id=question.previous_id,
            background=question.background,
            echo=question.echo,
            bookmark=task.history.excerpt.bookmark,
            user=Actor.of(tenant).on_behalf_of,
        )

        def store() -> None:
            with self._store.database.write():
                self._use_container(tenant, question, answer)
                expires_at = self._settings.keep().until(answer.created_at)
                self._store.answers.add(tenant, answer, task.history.new, expires_at=expires_at, stored=question.store)

        job = Job(answer)
        self.running.start(tenant, job, store, partial(self._work, tenant, task, job))
        return job

    def _prepare(self, tenant: str, question: Question) -> Task:
        if question.background and not question.store:
            raise InvalidInput("A background answer must be stored, or nobody could fetch it.", param="store")
        if question.output_schema is not None:
            structured.check_schema(question.output_schema, "text.format")
        tools = Tools(question)
        model = self.models.get(question.model)
        history = recall(self._store, tenant, question, model.context_chars)
        check_room(history.length)
        wanted, keep = question.interpreter, self._keep_for(tenant, question)
        container = AnswerContainer(self._settings, self._containers, tenant, wanted, history, keep) if wanted else None
        sight = Sight(self._store, self._containers, self._scaler, tenant, model)
        if container is None:
            sight.check_can_see(attached(question.items))
        return Task(
            question=question,
            history=history,
            tools=tools,
            container=container,
            model=model,
            sight=sight,
            policy=self._settings.policy_of(tenant),
            calling_in=partial(Calling, self._store, self._containers, tenant, tools.fault_in),
            recall=partial(Recall, self._memory, tenant),
        )

    def _keep_for(self, tenant: str, question: Question) -> Keep:
        """How long the container of its answer is needed."""
        if question.conversation_id:
            return self.conversations.keep_of_container(tenant, question.conversation_id)
        return self._settings.keep(Term.SESSION if question.transient else Term.ORDINARY)

    def _use_container(self, tenant: str, question: Question, answer: Answer) -> bool:
        """False when the answer has a container, and that has been deleted."""
        return not answer.container_id or self._store.containers.use(
            tenant, answer.container_id, self._keep_for(tenant, question)
        )

    def _work(self, tenant: str, task: Task, job: Job) -> Answer:
        try:
            self.running.watch(tenant, job)
            with ExitStack() as held, Delivery().opened():  # never confirmed: see `_hand_out`
                if task.question.conversation_id:
                    held.enter_context(
                        self.queues.first_in_line(tenant, task.question.conversation_id, job.cancellation)
                    )
                    task = self._prepare(tenant, task.question)  # earlier turns may have ended since it was checked
                held.enter_context(self.queues.first_in_line(tenant, task.container_id, job.cancellation))
                answer, evaluation = self._answered(tenant, task, job)
                answer = conclusion.signed(answer, tenant, task, self._receipts, evaluation)
                self._record(tenant, task, answer, job.uploads)
        except Exception as error:  # noqa: BLE001 - whoever follows the job must get its end
            answer = conclusion.failed(job.answer, error)
            with suppress(Exception):  # the store may be what failed
                self._save_ended(tenant, task, answer)
        return answer

    def _answered(self, tenant: str, task: Task, job: Job) -> tuple[Answer, Evaluation]:
        evaluation = Evaluation()
        loop = Loop(task, lambda event: self._progress(tenant, task, job, event), job.cancellation)
        try:
            still_waiting = loop.resume()
            ending = still_waiting or loop.run(self._briefed(task, job))
            answer, evaluation = conclusion.concluded(job.answer, task, ending), ending.reviewed.evaluation
            if not still_waiting:
                loop.asker.remember(answer.items)
                answer = replace(answer, bookmark=loop.asker.bookmark())
        except Exception as error:  # noqa: BLE001 - once code has run, a failure is part of the answer
            stopped = isinstance(error, Stopped) or job.cancellation.cancelled
            answer = conclusion.interrupted(
                job.answer, loop, job.stopped_by if stopped else conclusion.failure_of(error)
            )
        answer = replace(answer, container_id=task.container_id, file_ids=task.file_ids)
        return replace(answer, usage=loop.asker.usage, finished_at=time.time()), evaluation

    def _briefed(self, task: Task, job: Job) -> Briefed | None:
        if job.cancellation.cancelled:
            raise Stopped
        briefed = None
        if task.container:
            for notice in task.container.notices:
                job.emit(Noticed(notice))
            job.uploads = {file.sha256 for file in task.container.files() if file.sha256 and file.source == "user"}
            briefed = task.container.brief(self._profiles, task.policy.profile_rows, task.model.context_chars // 4)
        self.models.wait_until_loaded(job.cancellation)
        return briefed

    def _progress(self, tenant: str, task: Task, job: Job, event: Event) -> None:
        known_container = job.answer.container_id
        job.emit(event)
        if isinstance(event, CodeStarted) and event.run.container_id != known_container:
            self.conversations.record(tenant, job.answer)  # at once, so that a crash cannot lose the container
            self._store.answers.save(tenant, job.answer, stored=task.question.store)
        if not task.question.store:
            return
        if isinstance(event, CodeFinished):
            self._store.answers.save(tenant, job.answer)
        elif isinstance(event, Thinking | CodeStarted) and not self._store.answers.is_wanted(tenant, job.answer.id):
            job.cancellation.cancel()

    def _record(self, tenant: str, task: Task, answer: Answer, uploads: set[str]) -> None:
        """What was deleted while the model wrote is not quoted in the record."""
        with self._store.database.write() as connection:
            is_gone = not self._use_container(tenant, task.question, answer)
            if grounding := answer.grounding:
                bare = unquoted(grounding, None if is_gone else {PROFILE})
                is_stored = partial(self._store.blobs.lock, connection, tenant)
                if bare != grounding and (is_gone or not all(map(is_stored, sorted(uploads)))):
                    answer = replace(answer, grounding=bare)
            self._store.usage.add(
                tenant,
                input_tokens=answer.usage.input,
                output_tokens=answer.usage.output,
                cached_tokens=answer.usage.cached,
                cache_write_tokens=answer.usage.cache_write,
            )
            if answer.items:  # otherwise the question can be sent again, and must not be there twice
                self.conversations.record(tenant, answer, task.history.new + answer.items)
            self._save_ended(tenant, task, answer)

    def _save_ended(self, tenant: str, task: Task, answer: Answer) -> None:
        if not self._store.answers.save(tenant, answer, stored=task.question.store):  # deleted by another process
            made = (answer.container_id, answer.grounding and answer.grounding.receipt_id)
            self._store.deletion.answer(tenant, answer.id, also=[each for each in made if each])
        elif answer.file_ids and not task.question.store:
            self._store.deletion.inline_files(tenant, answer.id)

    def _filled(self, tenant: str, answer: Answer) -> Answer:
        return replace(answer, items=self.conversations.filled(tenant, answer.items))

    def _replay(self, tenant: str, answer: Answer, leaving: Cancellation) -> Iterator[Event]:
        yield Started(replace(answer, status=AnswerStatus.IN_PROGRESS, items=(), grounding=None, error=None))
        yield from events_of_items(answer.items)
        while answer.status is AnswerStatus.IN_PROGRESS:
            if leaving.wait(_POLL_S):
                return
            seen, answer = len(answer.items), self._stored(tenant, answer.id)
            yield from events_of_items(answer.items[seen:])
        yield Finished(answer)
