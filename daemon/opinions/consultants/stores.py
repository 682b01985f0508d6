"""Consultations, and the notes made of them, as stores for `forget`."""

from claude_hooks.daemon.core.kept_text import Piece
from claude_hooks.daemon.core.runtime import Runtime
from claude_hooks.daemon.opinions.agent.archive import Records
from claude_hooks.daemon.opinions.consultants import notes
from claude_hooks.daemon.opinions.consultants.engine import Consultations
from claude_hooks.daemon.opinions.consultants.records import KIND, Consultation, Part


class _Consultations(Records):
    # A sandbox holds only what a thread has written into it.
    places = (*Records.places, "consultations/*")

    def link(self, piece: Piece, record: Consultation) -> None:
        piece.names = [notes.consultation_name(record.id)]

    async def drop(self, runtime: Runtime, id: str) -> None:
        await runtime.service(Consultations).remove(id)  # which breaks off one that is running


class _Notes(Records):
    def link(self, piece: Piece, record: notes.ConsultationNote) -> None:
        piece.sources = [*piece.sources, *map(notes.consultation_name, record.sources)]


STORES = (
    _Consultations("consultations", KIND, Consultation, Part),
    _Notes("consultants' notes", notes.KIND, notes.ConsultationNote),
)
