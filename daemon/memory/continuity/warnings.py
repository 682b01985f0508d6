"""What a gotcha says about one file. Pure."""

from claude_hooks.daemon.memory.classifiers.kinds import warning_in
from claude_hooks.providers.memory.records import Memory
from claude_hooks.providers.memory.sentences import split_sentences
from claude_hooks.providers.memory.text import prompt_and_result

_SHORT_REPLY = 200


def warning_about(memory: Memory, path: str) -> str:
    """Empty for a task that warned of something else, and only passed through the file."""
    if (task := prompt_and_result(memory.text)) is None:
        return memory.text
    asked, result = task
    name = path.rpartition("/")[2]
    if len(result) <= _SHORT_REPLY and name in result:
        return result
    sentences = split_sentences(f"{result}\n{asked}")
    if memory.files != [path]:
        sentences = [one for one in sentences if name in one]
    return next(filter(None, map(warning_in, sentences)), "").replace("**", "")
