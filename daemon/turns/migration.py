"""The turn log's migrations, and the record of a turn as release 0.2.0 kept it."""

import apsw
import msgspec
from msgspec import Struct

from claude_hooks.daemon.hosts.prompts import author_by_opening, typed_text
from claude_hooks.daemon.hosts.segment import Refusal, Repair, Segment, Task, Utterance
from claude_hooks.daemon.turns import log
from claude_hooks.daemon.turns.record import HookNote, Turn
from claude_hooks.daemon.turns.recovery import EARLIER_SECRETS_JOB
from claude_hooks.daemon.turns.text.cleaning import digest_of
from claude_hooks.daemon.turns.text.pasted import authored
from claude_hooks.providers.database import Migration


class _Work(Struct):
    prompt_id: str = ""
    start: int = 0
    end: int = 0
    machine: bool = False
    prompts: list[str] = []
    replies: list[str] = []
    progress: str = ""
    remarks: list[str] = []
    edited: list[str] = []
    read: list[str] = []
    commands: list[str] = []
    errors: list[str] = []
    recovered: bool = False
    failing: dict[str, str] = {}
    repairs: list[Repair] = []
    permissions: dict[str, bool] = {}
    tasks: list[Task] = []
    branch: str = ""
    background_calls: list[str] = []
    folders: list[str] = []
    unattended: bool = False


class _Entry(Struct):
    transcript: str
    project: str
    folder: str
    turn: _Work
    located: bool = False
    barred: bool = False


def _move_turns(connection: apsw.Connection) -> None:
    query = "SELECT session, key, prompt_id, time, open, answered, memory, entry FROM turns"
    for session, key, prompt_id, time, is_open, answered, memory, entry in connection.execute(
        query
    ):
        notes = [HookNote(kind="prompt", prompt_id=key, time=time)]
        if answered:
            notes.append(HookNote(kind="end", prompt_id=key, time=answered, digest="-"))
        elif not is_open:
            notes.append(HookNote(kind="close", prompt_id=key, time=time))
        turn = Turn(session=session, key=key, notes=notes, open=bool(is_open), memory=memory)
        turn.frozen, turn.settled = not is_open, None if is_open else 0
        known = _read(entry)
        if known and not known.barred:
            _fill(turn, known)
        elif known or not memory:  # after a month, only the row of a barred turn had no memory
            turn.left_out, turn.open = "opted out", False
        if is_open and not prompt_id:
            turn.notes[0] = msgspec.structs.replace(turn.notes[0], prompt_id="")
        log.write(connection, turn)
    connection.execute("DROP TABLE turns")


def _read(entry: bytes | None) -> _Entry | None:
    try:
        return msgspec.json.decode(entry or b"null", type=_Entry | None)
    except msgspec.DecodeError:
        return None


def _fill(turn: Turn, entry: _Entry) -> None:
    work = entry.turn
    turn.transcript, turn.project, turn.folder = entry.transcript, entry.project, entry.folder
    turn.start_folder = entry.folder
    prompts = [_prompt(text) for text in work.prompts]
    if turn.open and not entry.located:  # only its hook has been heard
        turn.notes = [
            msgspec.structs.replace(
                turn.notes[0],
                cwd="".join(work.folders[:1]),
                machine=work.machine,
                digest=digest_of(prompt.text),
                utterance=prompt,
            )
            for prompt in prompts
        ] or turn.notes
        return
    remarks = [text for text in work.remarks if text != work.progress] + [work.progress]
    said = [Utterance("remark", "model", text) for text in remarks if text]
    said += [Utterance("error", "tool", text) for text in work.errors]
    said += [Utterance("reply", "model", text) for text in work.replies]
    answers = work.permissions.items()
    segment = Segment(
        id=turn.key,
        start=work.start,
        end=work.end,
        time=turn.time,
        cwd="".join(work.folders[:1]),
        branch=work.branch,
        unattended=work.unattended,
        machine=work.machine,
        utterances=prompts + said,
        edited=work.edited,
        read=work.read,
        commands=work.commands,
        failing=work.failing,
        recovered=work.recovered,
        repairs=work.repairs,
        approved=[call for call, allowed in answers if allowed and call in work.commands],
        refusals=[Refusal(call) for call, allowed in answers if not allowed],
        tasks=work.tasks,
        background_calls=work.background_calls,
    )
    turn.segments = [segment]


def _prompt(sent: str) -> Utterance:
    author = author_by_opening(text := typed_text(sent) or sent)
    return authored("prompt", text) if author == "typed" else Utterance("prompt", author, text)


MIGRATIONS = (
    Migration(
        "turns",
        """CREATE TABLE turns (
            session TEXT NOT NULL, key TEXT NOT NULL, prompt_id TEXT NOT NULL, time REAL NOT NULL,
            open INTEGER NOT NULL, answered REAL, memory TEXT, entry BLOB,
            UNIQUE (session, key));
        CREATE INDEX turns_by_time ON turns (session, time);
        CREATE INDEX turns_by_prompt ON turns (prompt_id);
        CREATE INDEX turns_by_memory ON turns (memory);
        CREATE INDEX turns_open ON turns (session) WHERE open""",
    ),
    Migration("turn log", log.SCHEMA, convert=_move_turns),
    Migration(
        "earlier secrets",
        f"""INSERT INTO jobs (kind, payload, due)
        SELECT '{EARLIER_SECRETS_JOB}', CAST('null' AS BLOB), 0 FROM turn_log LIMIT 1""",
    ),
)
