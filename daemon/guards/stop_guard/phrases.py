"""The built-in phrases. All are English, and matched within one sentence, whatever the case."""

from claude_hooks.daemon.guards.stop_guard import Phrase

OWN_IT = "Look into it and fix it, or show that it lies outside the task and say what is needed."
_GO_ON = "The task is not finished. Go on until it is, or until you are really blocked."
_DO_IT = "The user has already asked for this. Go on without asking."

PHRASES = (
    Phrase(r"(?:\b(?:is|are|was|were|be|like|just)|'s|'re) (?:all |an? )?pre-?existing\b", OWN_IT),
    Phrase(
        r"\b(?:a|the|these|those|\d+) pre-?existing (?:\w+ )?(?:issue|failure|bug|error)", OWN_IT
    ),
    Phrase(
        r"(?:\bnot|n't) (?:caused by|related to|from|due to|introduced by) (?:my|our|these|this)"
        r" (?:\w+ )?(?:change|edit|work|fix)"
        r"|\bunrelated to (?:my|our|these|this|the) (?:change|edit|fix)"
        r"|\b(?:failure|error|test)s? (?:is|are|seems?|looks?) unrelated"
        r"|\b(?:failure|error)s? existed before",
        OWN_IT,
    ),
    Phrase(r"\bnot my (?:change|code|bug|fault|problem|responsibility)\b", OWN_IT),
    Phrase(r"\b(?:was|were) already (?:broken|failing) (?:before|on main)", OWN_IT),
    Phrase(
        r"\b(?:good|natural|reasonable) (?:stopping point|(?:place|point|time) to (?:stop|pause))",
        _GO_ON,
    ),
    Phrase(
        r"\b(?:we|I|let's|you)(?:'ll| can| could| should| will)?"
        r" (?:continue|pick|finish|resume|tackle)"
        r"\b.{0,40} (?:new|next|fresh|later|another|future) session",
        _GO_ON,
    ),
    Phrase(
        r"\b(?:session|conversation|context)(?: window)? is (?:getting|running) (?:long|full|low)",
        _GO_ON,
    ),
    Phrase(
        r"\b(?:I'll|I will|let me|let's) (?:stop|pause) (?:here|for now)|\bcall it a day\b", _GO_ON
    ),
    Phrase(
        r"\bleave the (?:rest|remaining \w+) (?:to you|for (?:you|later|now))"
        r"|\bleft as an exercise",
        _GO_ON,
    ),
    Phrase(
        r"\b(?:(?:should|shall|may) I|(?:want|like) me to) (?:"
        r"(?:continue|keep going|go on|carry on|move on|finish)\b|(?:proceed|go ahead)\?"
        r"|\w+ (?:with )?the (?:rest|remaining)\b)|\bready to (?:continue|proceed)\?",
        _DO_IT,
    ),
)

META_MARKERS = (
    "stop guard",
    "stop_guard",
    "stop-guard",
    "stop hook",
    "the phrase",
    "phrases",
    "trigger phrase",
    "would trigger",
)

WRAP_UP_MARKERS = (
    "wrap up",
    "wrap-up",
    "wrapup",
    "wrap it up",
    "wrap this up",
    "wrapping up",
    "wrap things up",
    "let's stop",
    "stop here",
    "stop there",
    "stop now",
    "stop for now",
    "then stop",
    "pause here",
    "call it a day",
    "done for today",
    "all for today",
    "that's enough",
    "enough for",
    "it for today",
    "for tonight",
    "going to bed",
    "i'm done",
    "continue tomorrow",
    "continue later",
    "next session",
    "end the session",
    "close the session",
    "save state",
    "hand off",
    "ask me",
    "ask before",
    "check with me",
    "check in with me",
    "one at a time",
    "just plan",
    "only plan",
    "a plan",
    "don't change anything",
)
