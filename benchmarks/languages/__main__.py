"""Whether a question finds its turn in each language, through the hooks and `memory search`.

Each language has a project with its own 40 turns among the 90 distractors, which are in all seven.
Its questions are put to that project and to the English one. Figures are percentages, and in
brackets the share of the English figure.
"""

import argparse
import random

from benchmarks.languages import HALVES, LANGUAGES, rows_of
from benchmarks.setting import exported, throwaway_user
from tests.support.session import context_of

MEASURES = ("hit@1", "hit@5", "injected")


class Project:
    def __init__(self, user, language):
        self.user, self.folder = user, user.folder()
        turns = rows_of("targets", language=language) + rows_of("distractors")
        random.Random(0).shuffle(turns)
        sources = {}
        for number, turn in enumerate(turns):
            session = user.session(self.folder)
            session.turn(turn["prompt"], turn["answer"], edits=[f"src/part{number}.py"])
            sources[turn.get("topic")] = f"{session.id}/{session.prompt_id}"
            session.fire("SessionEnd", reason="other")
        user.settle(600)
        memories = exported(user, self.folder)
        self.ids = {
            topic: {memory["id"] for memory in memories if source in memory["sources"]}
            for topic, source in sources.items()
        }

    def given(self, question):
        session = self.user.session(self.folder)
        return context_of(session.fire("UserPromptSubmit", prompt=question))

    def scores(self, targets):
        """A turn that was not stored counts as missed."""
        outcomes = []
        for target in targets:
            wanted, question = self.ids[target["topic"]], target["question"]
            found = self.user.call("memory search", self.folder, query=question, k=5)
            right, given = [hit["id"] in wanted for hit in found], self.given(question)
            outcomes.append((any(right[:1]), any(right), any(f"[{id}]" in given for id in wanted)))
        return [percent(column) for column in zip(*outcomes, strict=True)]

    def silence(self, questions):
        return percent([not self.given(row["question"]) for row in questions])


def percent(outcomes):
    return 100 * sum(outcomes) / len(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, help="ask only these questions")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES[1:], default=LANGUAGES[1:])
    options = parser.parse_args()
    languages = ["en", *options.languages]
    print(f"| Question | Turn | {' | '.join(MEASURES)} | Silent off topic |")
    print("|---|---|--:|--:|--:|--:|")
    with throwaway_user() as user:
        projects = {language: Project(user, language) for language in languages}
        user.use(memory={"capture": False, "backups_kept": 0})
        english = None
        for language in languages:
            targets = rows_of("targets", language=language, half=options.half)
            off_topic = rows_of("off_topic", language=language, half=options.half)
            for stored in dict.fromkeys([language, "en"]):
                scores = projects[stored].scores(targets)
                english = english or scores
                cells = [
                    f"{ours:.0f} ({ours / theirs:.0%})" if theirs else f"{ours:.0f}"
                    for ours, theirs in zip(scores, english, strict=True)
                ]
                silent = projects[stored].silence(off_topic)
                print(f"| {language} | {stored} | {' | '.join(cells)} | {silent:.0f} |", flush=True)


if __name__ == "__main__":
    main()
