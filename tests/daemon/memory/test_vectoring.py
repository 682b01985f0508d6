import asyncio

import numpy as np

from claude_hooks.daemon.memory.store.vectors import with_vectors

PROMPT = "Why is the import slow?"
TITLE, BODY = np.eye(2, dtype=np.float32)


class TwoDirections:
    async def passages(self, texts, _max_tokens):
        return np.array([TITLE if text == PROMPT else BODY for text in texts])


def test_only_a_turns_first_passage_leans_toward_its_prompt_and_only_a_little():
    turn = f"## Prompt\n{PROMPT}\n\n## Result\n" + "Each row ran a query of its own. " * 30
    ((_, _, (first, second)),) = asyncio.run(with_vectors(TwoDirections(), [(1, turn)]))
    assert 0 < first @ TITLE < (first @ BODY) / 3
    assert np.isclose(np.linalg.norm(first), 1)
    assert np.array_equal(second, BODY)
