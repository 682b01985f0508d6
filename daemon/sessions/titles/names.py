"""A title and a name from the words of a prompt. No I/O."""

import re
import zlib

import msgspec

from claude_hooks.daemon.core.framing import one_line
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences

_MOST_TITLE_CHARS = 50
_COURTESY = lazy_regex(
    r"^(?:(?:hi|hey|hello|ok|okay|so|now|please|claude|(?:can|could|would|will) you|let'?s"
    r"|i (?:want|need|would like)(?: you)? to|i'd like(?: you)? to|help me(?: to)?)\b[\s,!.]*)+",
    re.IGNORECASE,
)
# Never a word of the prompt, since the name is spoken, pushed and published.
_AGENT_NAMES = re.findall(
    r"\w+",
    "Alder Amber Aspen Basalt Birch Cedar Clover Cobalt Comet Coral Ember Fern Flint Garnet Hazel"
    " Heron Indigo Juniper Kestrel Lark Maple Nimbus Onyx Otter Pebble Quartz Rowan Sage Wren",
)


class Names(msgspec.Struct):
    title: str
    agent_name: str

    def tidied(self) -> "Names":
        title = " ".join("".join(c if c.isprintable() else " " for c in self.title).split())
        title = title.strip("\"'`#*. ")
        name = next(iter(re.findall(r"[^\W\d_]+", self.agent_name)), "")[:20]
        return Names(one_line(title, _MOST_TITLE_CHARS), name[:1].upper() + name[1:])


def from_prompt(prompt: str) -> Names | None:
    """None if it says too little."""
    prose = _COURTESY.sub("", re.sub(r"```.*?(```|$)", "", prompt, flags=re.DOTALL).strip())
    sentences = (one.strip().rstrip(".?!。？！") for one in split_sentences(prose))
    sentence = next((one for one in sentences if len(one.encode()) >= 12), "")
    if not re.search(r"[^\W\d_]", sentence):
        return None
    name = _AGENT_NAMES[zlib.crc32(prompt.encode(errors="replace")) % len(_AGENT_NAMES)]
    return Names(sentence[0].upper() + sentence[1:], name).tidied()
