"""The programs that a sentence forbids outright, in seven languages. Pure.

A false alarm is worse than a miss. So a clause counts only if every word in it is known to leave
the ban whole: "never use pip outside a virtualenv" and "don't forget pnpm" each have another.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from claude_hooks.daemon.turns.text.prohibitions import PROGRAMS, VERBS
from claude_hooks.providers.lazy_regex import lazy_regex
from claude_hooks.providers.memory.sentences import split_sentences

# Those that stand in for each other, so that a project picks one. Any call of them is looked up.
TOOLS = frozenset(
    """npm npx yarn pnpm bun bunx deno pip pipx pipenv poetry pdm uv conda mamba docker podman
    docker-compose jest vitest mocha black isort flake8 pylint ruff eslint prettier biome gradle
    mvn""".split()  # noqa: SIM905
)
_LONGEST_TEXT = 600
_MARK = 0xE000  # each list of programs becomes one private-use character, counted from here
_IT = "[\ue000-\uf8ff]"


class Ban(NamedTuple):
    program: str
    verb: str = ""  # empty if it is against all of them


class _Language:
    def __init__(self, *, against: str, harmless: str, spaced: bool = True) -> None:
        edge = r"\b" if spaced else ""
        self._against = lazy_regex(rf"{edge}(?:{against}){edge}")
        self._harmless = lazy_regex(rf"{edge}(?:{harmless}){edge}")

    def forbids(self, clause: str) -> bool:
        rest, count = self._against.subn(" ", clause)
        return bool(count) and self.adds_nothing(rest)

    def adds_nothing(self, words: str) -> bool:
        return not re.search(r"\w", self._harmless.sub("", words))


_LANGUAGES = (
    _Language(
        against=rf"don'?t|do not|never|(?:must|should)(?:n't| not)|not(?= (?:with |to use )?{_IT})"
        rf"|no(?: more)?(?= {_IT})|no longer|avoid|(?:stop|quit) (?:using|running)|away from"
        r"|under no circumstances|forbidden|banned|not allowed|off.limits",
        harmless=r"please|ever|again|any ?more|any|at all|just|us(?:e|ed|ing)|run|running|call"
        r"|install|add|packages|dependencies|deps|anything|commands?|with|via|to|be|is|are|stay"
        r"|keep|we|you|here|in|for|on|this|our|the|(?:mono)?repo|repository|project|codebase"
        r"|from now on|going forward|remember|always",
    ),
    _Language(
        against=r"nie|niemals|nicht|kein(?:en|e)?|keinesfalls|vermeide|finger weg von|verboten"
        r"|tabu",
        harmless=r"bitte|(?:benutz|verwend|nutz|nehm|installier)(?:e|en|t)?|nimm|wir|du|sie|mehr"
        r"|wieder|hier|in|im|diesem|dem|unserem|projekt|repo|repository|ab|jetzt|sofort|mit|über"
        r"|pakete|ist|wird|darf|darfst|soll|sollst|werden|auf|fall|aufrufen|ausführen",
    ),
    _Language(
        against=r"no|nunca|jamás|nada de|evita|evitar|prohibido|deja de",
        harmless=r"por favor|us(?:es|ar|amos|emos)|utili(?:ces|zar|zamos)|se (?:usa|utiliza)"
        r"|ejecut(?:es|ar)|instal(?:es|ar)|vuelvas a|debes|paquetes|dependencias|con|ya|más|aquí"
        r"|en|este|el|proyecto|repo|repositorio|está|a partir de ahora",
    ),
    _Language(
        against=r"не|никогда|нельзя|никак(?:ого|их)|запрещ[её]но?|избегай(?:те)?|забудь(?:те)? про"
        r"|хватит|перестань",
        harmless=r"пожалуйста|использ(?:уй|уйте|уем|овать)|пользуйся|запуска(?:й|йте|ем|ть)"
        r"|став(?:ь|ьте|ить)|устанавлива(?:й|йте|ть)|надо|нужно|пакеты|зависимости|через|больше"
        r"|мы|здесь|тут|в|этом|проекте|репозитории|репо",
    ),
    _Language(
        against="不要|不再|不许|不許|不准|不能|不得|不用|不使用|禁止|禁用|严禁|嚴禁|避免|别|別|勿",
        harmless="以后|以後|今后|永远|永遠|绝对|絕對|千万|一律|请|請|我们|我們|这个|這個|本|项目"
        "|項目|專案|仓库|这里|使用|运行|執行|执行|安装|安裝|依赖|[用再就了在里中都来]",
        spaced=False,
    ),
    _Language(
        against="(?:使わ|使用し|実行し)(?:ない|ず|ません)|使うな|使っては(?:いけない|いけません|だめ|ダメ)"
        "|禁止|やめ[てる]|避けて|ダメ|ng",
        harmless="今後|これから|絶対|二度と|もう|この|ここ|プロジェクト|リポジトリ|ください|下さい"
        "|ようにして|こと|です|使用|使うの|コマンド|[はをでにもね]",
        spaced=False,
    ),
    _Language(
        against=r"(?:쓰|사용하|실행하)지 ?(?:마세요|마십시오|마라|마|말아 ?(?:줘|주세요)"
        r"|말 것|않습니다|않아요|않는다)|금지|안 (?:써요|써|씁니다|쓴다)",
        harmless="앞으로|절대로?|이제|더 이상|프로젝트|저장소|레포|여기|에서|우리|사용|입니다"
        "|[은는을를이서]",
        spaced=False,
    ),
)
_NAME = "|".join(sorted(map(re.escape, PROGRAMS | TOOLS), key=len, reverse=True))
_NAMED = lazy_regex(
    rf"(?<![a-z0-9_.-])({_NAME})(?: ({'|'.join(sorted(VERBS))}))?(?![a-z0-9_-]|\.[a-z])"
)
_ONE = _NAMED.pattern
_OR = (
    r"(?: ?[/或和やとか] ?|(?:이나|나|과|와) "
    r"|,? (?:or|nor|and|oder|und|noch|o|y|ni|или|и|ни|또는) )"
)
_LIST = lazy_regex(rf"{_ONE}(?:(?:(?:, |、){_ONE}){{0,5}}{_OR}{_ONE})?")
_CLAUSE_END = lazy_regex(
    r"[,;:()，、；：（）—–]| - "
    r"|\b(?:and|but|because|since|und|sondern|weil|y|sino|porque|и|а|потому)\b"
    rf"|(?<={_IT} )(?=(?:not|never|nicht|nie|nunca|не) {_IT})|(?<={_IT})(?= ?(?:不要|别)用 ?{_IT})"
)
# With one of these anywhere, it holds only at times.
_CONDITION = lazy_regex(
    r"\b(?:if|when|unless|except|until|without|otherwise|fine|wenn|falls|außer|ohne|si|cuando"
    r"|salvo|excepto|sin|если|когда|кроме|без)\b|如果|除非|除了|否则|場合|以外|경우|말고는|[?？]"
)
_INSTEAD_OF = lazy_regex(
    r"(?:\b(?:instead of|rather than|(?:an)?statt|anstelle von|en (?:vez|lugar) de|вместо)"
    r"|\bprefer \S+ (?:over|to)|\b(?:switched|moved|migrated) (?:away )?from|而不是|代替|取代)"
    rf" ?(?:using |usar )?({_IT})(?: to \S+)?(.*)"
    rf"|({_IT}) ?(?:ではなく|じゃなく|の代わりに|대신|말고|[은는을를]? ?(?:쓰|사용하)지 ?말고)"
)
_NEGATION = lazy_regex(r"\b(?:not|don'?t|never|nicht|nie|niemals|no|nunca|не)\b|不要|别")


def bans_in(text: str) -> set[Ban]:
    if len(text) > _LONGEST_TEXT:
        return set()
    plain = re.sub(r"[`*\"「」“”\ue000-\uf8ff]", "", text.lower().replace("’", "'"))
    sentences = (one for one in split_sentences(plain) if _NAMED.search(one))
    return {ban for one in sentences if not _CONDITION.search(one) for ban in _bans(one)}


def _bans(sentence: str) -> Iterator[Ban]:
    lists: dict[str, str] = {}

    def marked(found: re.Match[str]) -> str:
        lists[mark := chr(_MARK + len(lists))] = found[0]
        return mark

    for clause in _CLAUSE_END.split(_LIST.sub(marked, sentence)):
        for program, verb in _NAMED.findall(lists.get(_turned_down(clause), "")):
            yield Ban(without_version(program), verb)


def _turned_down(clause: str) -> str:
    """The mark of the programs that it is against, if any."""
    if found := _INSTEAD_OF.search(clause):
        is_whole = any(one.adds_nothing(found[2] or "") for one in _LANGUAGES)
        is_denied = _NEGATION.search(clause[: found.start()])
        return (found[1] or found[3]) if is_whole and not is_denied else ""
    marks = re.findall(_IT, clause)
    return marks[0] if len(marks) == 1 and any(one.forbids(clause) for one in _LANGUAGES) else ""


def without_version(program: str) -> str:
    """`pip3` is `pip`."""
    return program if program in TOOLS else program.rstrip("0123456789.")
