"""Consultations, and the notes made of them, as stores for `forget`."""

import asyncio
from pathlib import Path

from claude_hooks.client.common.files import write_atomically
from claude_hooks.client.common.redaction.exact import ExactText
from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.opinions.agent.archive import Records
from claude_hooks.daemon.opinions.consultants import notes, sandbox
from claude_hooks.daemon.opinions.consultants.engine import Consultations
from claude_hooks.daemon.opinions.consultants.records import KIND, Consultation, Part


class _Consultations(Records):
    # A sandbox holds only what a thread has written into it.
    places = (*Records.places, "consultations/*")

    def link(self, piece: Piece, record: Consultation) -> None:
        piece.names = [notes.consultation_name(record.id)]

    async def drop(self, runtime: Runtime, id: str) -> None:
        await runtime.service(Consultations).remove(id)  # which breaks off one that is running

    async def rewrite(self, runtime: Runtime, piece: Piece, secret: ExactText) -> bool:
        if piece.key in runtime.service(Consultations).runs:
            return False  # it would write the secret back
        await asyncio.to_thread(_mask_files, sandbox.folder_of(runtime, str(piece.key)), secret)
        return await super().rewrite(runtime, piece, secret)


def _mask_files(folder: Path, secret: ExactText) -> None:
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink():
            text = path.read_bytes().decode(errors="surrogateescape")
            if secret.is_in(text):
                write_atomically(path, secret.masked(text).encode(errors="surrogateescape"))


class _Notes(Records):
    def link(self, piece: Piece, record: notes.ConsultationNote) -> None:
        piece.sources = [*piece.sources, *map(notes.consultation_name, record.sources)]


STORES = (
    _Consultations("consultations", KIND, Consultation, Part),
    _Notes("consultants' notes", notes.KIND, notes.ConsultationNote),
)
