"""The course of a question: plan, rounds of research and critique, checkpoint, answer."""

import asyncio
import time
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from itertools import cycle, product
from typing import Any, TypeVar

from claude_hooks.client.common.errors import UserError
from claude_hooks.client.common.redact import shorten
from claude_hooks.daemon.core.framing import listed
from claude_hooks.daemon.opinions.consultants import notes, prompts, sandbox
from claude_hooks.daemon.opinions.consultants.prompts import sections
from claude_hooks.daemon.opinions.consultants.run import Run

T = TypeVar("T")

_BACKGROUND_CHARS, _FINDINGS_CHARS = 12_000, 48_000
_COMPOSED = "No synthesizer answered, so this is the research and the critique as they stand."


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Unlike `gather`, it leaves none running when one fails."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(one) for one in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


class Council:
    def __init__(self, run: Run) -> None:
        self._run, self._record, self._turn = run, run.record, run.turn
        self._cast, self._hear = run.record.cast, run.hear
        self._background = ""
        self._reports: list[tuple[str, str]] = []
        self._critiques: list[tuple[str, str]] = []

    async def answer(self) -> str:
        """Raises a UserError if there is nothing to give."""
        self._background = await self._recollect()
        await self._research(await self._plan())
        if self._turn.checkpoint and self._reports and (brief := await self._wait_for_brief()):
            self._critiques.append(("A red team's brief", brief))
            await self._criticise("brief", "Answer the red team's brief, point by point.")
        self._turn.findings = self._findings()
        code = await self._code()
        gaps = "\n".join(f"- {one}" for one in self._turn.gaps)
        prompt = self._told(
            ("Code that was written", code), ("Gaps, which you must not hide", gaps)
        )
        if not (answer := await self._hear("synthesizer", "synthesizer", prompt)):
            if not self._reports:
                raise UserError(f"no role gave an answer: {self._turn.gaps[-1]}")
            answer = f"{_COMPOSED}\n\n{sections(*self._reports, *self._critiques)}"
        objections = ""
        if "adversary" in self._cast:
            prompt = sections(("Question", self._turn.question), ("Answer", answer))
            objections = await self._hear("adversary", "adversary", prompt)
        return f"{answer}\n\n{sections(('Code', code), ('Objections', objections))}".strip()

    def _findings(self) -> str:
        parts = [*self._reports, *self._critiques]
        room = _FINDINGS_CHARS // max(len(parts), 1)
        return sections(*((heading, shorten(text, room)) for heading, text in parts))

    def _told(self, *more: tuple[str, str], findings: bool = True) -> str:
        parts = [self._background, sections(("Question", self._turn.question))]
        return "\n\n".join(
            filter(None, [*parts, self._findings() if findings else "", sections(*more)])
        )

    async def _recollect(self) -> str:
        """Only from the record, so that it is the same after a restart or a reopening."""
        earlier = [one for one in self._record.turns[:-1] if one.status == "done"]
        talk = "\n\n".join(f"Asked: {one.question}\nAnswered: {one.answer}" for one in earlier)
        research = next((one.findings for one in reversed(earlier) if one.findings), "")
        return sections(
            (
                "Notes from other consultations, which may be out of date",
                await notes.about(self._run),
            ),
            ("Earlier in this consultation", shorten(talk, _BACKGROUND_CHARS)),
            ("Its last research", shorten(research, _BACKGROUND_CHARS).replace("## ", "### ")),
        )

    async def _plan(self) -> list[str]:
        most, plan = self._run.tier.questions, ""
        if "planner" in self._cast:
            plan = await self._hear("planner", "planner", self._told(("Limit", f"{most} parts")))
        return prompts.items_in(plan, most) or ["The whole question."]

    async def _research(self, questions: list[str]) -> None:
        tier, fans_out = self._run.tier, self._turn.effort.startswith("x")
        models = self._cast["researcher"][: None if fans_out else 1]
        for number in range(1, tier.rounds + 1):
            self._turn.rounds, lanes = number, list(product(questions, models))
            names = [f"researcher {number}.{at}" for at in range(1, len(lanes) + 1)]
            reports = await together(
                self._lane(n, *lane) for n, lane in zip(names, lanes, strict=True)
            )
            for name, (question, _), report in zip(names, lanes, reports, strict=True):
                if report:
                    self._reports.append((f"From {name}, on: {question}", report))
            if not any(reports):
                return
            critique = await self._criticise(str(number))
            if critique and not prompts.verdict_in(critique):
                self._run.note_gap(f"the critic of round {number} gave no verdict")
            if not (questions := prompts.further_questions(critique, tier.questions)):
                return
        self._run.note_gap(f"no round was left for what the critic asked: {' '.join(questions)}")

    async def _lane(self, name: str, question: str, model: str) -> str:
        prompt = self._told(*self._critiques[-1:], ("Your part", question), findings=False)
        if "tool_executor" in self._cast:
            planning, executor = f"{name} (plan)", name.replace("researcher", "tool executor")
            asked = f"{prompt}\n\n{prompts.PLAN_ONLY}"
            plan = await self._hear(planning, "researcher", asked, models=[model], tools=False)
            task = sections(("Question", self._turn.question), ("Part", question), ("Plan", plan))
            if plan and (found := await self._hear(executor, "tool_executor", task)):
                prompt = sections(
                    ("What your colleague found", found), ("Now", "Write your report.")
                )
                return await self._hear(
                    name, "researcher", prompt, models=[model], after=planning, tools=False
                )
        return await self._hear(name, "researcher", prompt, models=[model])

    async def _criticise(self, occasion: str, task: str = "") -> str:
        if "critic" not in self._cast:
            return ""
        manner = f"{prompts.manner(self._record.strictness, self._record.focus)} {task}".strip()
        if self._turn.effort == "xmax":
            critique = await self._several_critics(occasion, manner)
        else:
            critique = await self._hear(
                f"critic {occasion}", "critic", self._told(("Manner", manner))
            )
        if critique:
            self._critiques.append((f"Critique ({occasion})", critique))
        return critique

    async def _several_critics(self, occasion: str, manner: str) -> str:
        models = self._cast["critic"]
        seats = zip(range(1, max(len(models), 2) + 1), cycle(models), cycle(prompts.LENSES))
        said = await together(
            self._hear(
                f"critic {occasion}.{at}",
                "critic",
                self._told(("Manner", f"{manner} Attend most to {lens}.")),
                models=[model],
            )
            for at, model, lens in seats
        )
        views = [(f"Critic {at}", text) for at, text in enumerate(said, 1) if text]
        if views and "meta_critic" in self._cast:
            prompt = self._told(*views, ("Manner", manner))
            if weighed := await self._hear(f"meta-critic {occasion}", "meta_critic", prompt):
                return weighed
        # The last verdict counts, so one that wants more goes last.
        return sections(
            *sorted(views, key=lambda view: bool(prompts.further_questions(view[1], 1)))
        )

    async def _wait_for_brief(self) -> str:
        run, turn = self._run, self._turn
        if turn.brief is None:
            turn.waits_until = (
                turn.waits_until or time.time() + self._record.settings.checkpoint_seconds
            )
            turn.status, turn.findings = "waiting", self._findings()
            await run.save()
            how = f"`claude-consultants control {self._record.id} --brief TEXT`, or --resume"
            run.tell(f"checkpoint: waiting {turn.waits_until - time.time():.0f} s for {how}")
            while turn.brief is None and (left := turn.waits_until - time.time()) > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(run.changed.wait(), min(left, 60))
        if turn.brief is None:
            run.note_gap("the checkpoint passed without a brief")
        turn.status, turn.brief = "running", turn.brief or ""
        await run.save()
        return turn.brief

    async def _code(self) -> str:
        if "coder" not in self._cast:
            return ""
        folder = sandbox.folder_of(self._run.runtime, self._record.id) / str(
            len(self._record.turns)
        )
        said = await self._hear(
            "coder", "coder", self._told(), more_tools=[sandbox.writer_for(folder)]
        )
        files = listed("Files, which have not been run", map(str, sandbox.files_in(folder)))
        return f"{said}\n{files}".strip()
