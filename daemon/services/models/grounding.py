"""Whether what a model wrote comes from what it was given. Its own confidence is no guide."""

from ....providers.memory.terms import terms

_LEAST_SHARE = 0.4  # which leaves room for a paraphrase


class Source:
    def __init__(self, text: str) -> None:
        self._terms = set(terms(text))

    def names(self, name: str) -> bool:
        return set() < set(terms(name)) <= self._terms

    def bears_out(self, statement: str, fewest_terms: int = 3) -> bool:
        said = set(terms(statement))
        return len(said & self._terms) >= max(fewest_terms, _LEAST_SHARE * len(said))
