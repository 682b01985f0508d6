"""Recall on each prompt."""

import time

from ....providers.memory.records import Filter
from ...claude.events import UserPromptSubmit
from ...claude.prompts import is_machine_prompt, typed_text, without_tag
from ...core.config import Context
from ...core.feature import Call
from ...core.log import log
from ...core.merge import Reply
from ...core.runtime import Runtime
from ...services.memory import gate
from ...services.memory.memories import Memories
from ...services.projects import GLOBAL
from . import presentation
from .config import MemoryConfig
from .presentation import RECALL_TAG, given_key, own_key


async def recall(runtime: Runtime, call: Call[UserPromptSubmit]) -> Reply | None:
    began, event = time.perf_counter(), call.event
    count = runtime.config[MemoryConfig].recall_k
    if not count or is_machine_prompt(event.prompt):
        return None
    memories = runtime.service(Memories)
    question = memories.ask(without_tag(typed_text(event.prompt), RECALL_TAG))
    project = await memories.project(call.cwd, call.start_folder, call.env)
    held = await runtime.seen.items(event.session_id, event.agent_id)
    own = frozenset(key.removeprefix(own_key("")) for key in held if key.startswith(own_key("")))
    results = await memories.search(question, Filter((project.key, GLOBAL), without=own), count)
    # One that was given earlier keeps its place, or asking again would bring ever worse ones.
    hits = [
        hit
        for hit in results.hits
        if results.query.subject_words >= gate.MIN_SUBJECT_WORDS
        and gate.passes(hit, results.query)
        and given_key(hit.memory.id) not in held
    ]
    room = presentation.room_for_each(len(hits), runtime.config[Context].prompt_chars)
    items = [presentation.item(h.memory, room, results.term_weights, h.passage) for h in hits]
    log.info(
        "recall %s session=%.8s project=%s %.1f ms",
        ",".join(hit.memory.id for hit in hits) or "nothing",
        event.session_id,
        project.key,
        1000 * (time.perf_counter() - began),
    )
    return Reply([presentation.section(presentation.RECALLED, items)])
