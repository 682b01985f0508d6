"""Whether a question finds its turn in each language, through the hooks and `memory search`.

Each invented project is stored once in each language, and its questions are put to that copy and
to the English one. Only questions that nothing was fitted on are asked. Figures are percentages,
and in brackets the share of the English figure.
"""

import argparse
import random

from benchmarks.languages import HELD_OUT, LANGUAGES, rows_of
from benchmarks.scaffolding import exported, throwaway_user
from tests.support.session import context_of

MEASURES = ("hit@1", "hit@5", "injected")


class Project:
    def __init__(self, user, name, language):
        self.user, self.folder, self.name = user, user.folder(), name
        turns = rows_of(f"{name}/targets", language=language)
        self.asked = {}
        if name == "hotel":
            turns += rows_of("hotel/distractors")
            self.asked = {"half": "held-out"}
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

    def outcomes(self, language):
        """For each question, each of MEASURES. A turn that was not stored counts as missed."""
        for target in rows_of(f"{self.name}/targets", language=language, **self.asked):
            wanted, question = self.ids[target["topic"]], target["question"]
            found = self.user.call("memory search", self.folder, query=question, k=5)
            right, given = [hit["id"] in wanted for hit in found], self.given(question)
            yield any(right[:1]), any(right), any(f"[{id}]" in given for id in wanted)

    def silences(self, language):
        questions = rows_of(f"{self.name}/off_topic", language=language, **self.asked)
        return [not self.given(row["question"]) for row in questions]


def percent(outcomes):
    return 100 * sum(outcomes) / len(outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misleading", action="store_true", help="the set in hotel/")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES[1:], default=LANGUAGES[1:])
    options = parser.parse_args()
    languages, names = ["en", *options.languages], ["hotel"] if options.misleading else HELD_OUT
    print(f"| Question | Turn | {' | '.join(MEASURES)} | Silent off topic |")
    print("|---|---|--:|--:|--:|--:|")
    with throwaway_user() as user:
        copies = {one: [Project(user, name, one) for name in names] for one in languages}
        user.use(memory={"capture": False, "backups_kept": 0})
        english = None
        for language in languages:
            for stored in dict.fromkeys([language, "en"]):
                outcomes = [one for copy in copies[stored] for one in copy.outcomes(language)]
                scores = [percent(column) for column in zip(*outcomes, strict=True)]
                english = english or scores
                cells = [
                    f"{ours:.0f} ({ours / theirs:.0%})" if theirs else f"{ours:.0f}"
                    for ours, theirs in zip(scores, english, strict=True)
                ]
                silent = [one for copy in copies[stored] for one in copy.silences(language)]
                cells.append(f"{percent(silent):.0f}")
                print(f"| {language} | {stored} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
