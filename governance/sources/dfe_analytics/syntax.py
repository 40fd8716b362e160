"""Just enough of JavaScript's and SQLX's syntax to find where things are written."""

import re
from collections.abc import Iterator

# An unclosed comment or string runs to its natural end, so that no text is scanned twice.
_TOKEN = re.compile(
    r"""
      //[^\n]* | /\*.*?(?:\*/|\Z)
    | (?P<string> "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'? | `(?:[^`\\]|\\.)*+`? )
    | (?P<word> [\w$]+ )
    | (?P<mark> [{}:,] )
    """,
    re.VERBOSE | re.DOTALL,
)
_SQLX_PART = re.compile(
    r"""
      (?<![\w.])(?P<block>js|config)\s*+\{ | (?P<inline>\$\{)
    | --[^\n]* | /\*.*?(?:\*/|\Z)
    | '(?:[^'\n$]|\$(?!\{))*+' | "(?:[^"\n$]|\$(?!\{))*+"
    """,
    re.VERBOSE | re.DOTALL,
)
_SQLX_SEAM = re.compile(
    r"""
      (?<![\w.])(?P<other>incremental_where|input\s++"[^{]*+)\s*+\{
    | (?P<operations> (?<![\w.])(?:pre|post)_operations\s*+\{ | \} | (?m:^[ \t]*+---[ \t\r]*+$) )
    |"""
    + _SQLX_PART.pattern,
    _SQLX_PART.flags,
)
_PLAIN_REF = re.compile(r"""\A\s*+ref\((?:\s*+["'][\w-]++["']\s*+,)*+\s*+["']([\w-]++)["']\s*+\)\s*+\Z""")

_HIDING = re.compile(
    r"""["']?(?:(?:hidden|hidePrimaryKey)["']?\s*+:\s*+true\b|bigqueryPolicyTags["']?\s*+:(?!\s*+\[\s*+\]))"""
)


def tokens(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Strings, words, braces, colons and commas, without comments."""
    return (token for token in _TOKEN.finditer(text, start) if token.lastgroup)


def has_word(text: str, *words: str) -> bool:
    """Outside comments and longer strings."""
    return any(word in text for word in words) and any(token[0].strip("\"'") in words for token in tokens(text))


def mentions_hiding(text: str) -> bool:
    return bool(_HIDING.search(text)) and any(_HIDING.match(text, token.start()) for token in tokens(text))


def sqlx_type(text: str) -> str | None:
    """The `type` of a .sqlx file's config, if it is written out."""
    start = next((part.end() for part in _SQLX_PART.finditer(text) if part["block"] == "config"), None)
    if start is None:
        return None
    depth, own = 1, []
    for token in tokens(text[start : _closing_brace(text, start)]):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 1:
            own.append(token[0])
    types = re.findall(r"""(?:^|, )["']?type["']? : ["'](\w+)["'](?= ,|$)""", " ".join(own))
    return types[-1] if types else None


def sqlx_script(text: str) -> str:
    """The JavaScript of a .sqlx file, each part on its own line: js blocks run first, then the ${...} in its SQL."""
    parts, done, position = ["const $inline = [];"], 0, 0
    while found := _SQLX_PART.search(text, position):
        position = found.end()
        if not found.lastgroup:
            continue
        end = _closing_brace(text, position)
        if found["block"] != "config":
            code = text[position:end]
            parts += ["\n" * text.count("\n", done, position)]
            parts += [f";$inline.push(() => ({code}));" if found["inline"] else f"{code};"]
            done = end
        position = end
    return "".join(parts) + "$inline.forEach((each) => $note(each()));"


def builds_sql(text: str) -> bool:
    """Whether a .sqlx file has any ${...} other than a plain ref(), and all of them go into its queries."""
    if _overridden_blocks(text) or any(seam["other"] for seam in _SQLX_SEAM.finditer(text)):
        return False
    starts = (part.end() for part in _SQLX_PART.finditer(text) if part["inline"])
    return any(not _PLAIN_REF.match(text[start : _closing_brace(text, start)]) for start in starts)


def sqlx_texts(text: str) -> Iterator[str]:
    """What Dataform copies into the compiled SQL as it is written, and the name in each plain ref()."""
    overridden, is_overridden = _overridden_blocks(text), False
    start = position = 0
    while found := _SQLX_SEAM.search(text, position):
        position = found.end()
        if not found.lastgroup:
            continue
        if not is_overridden:
            yield text[start : found.start()]
        if found.start() in overridden or found[0] == "}":
            is_overridden = found[0] != "}"
        if found.lastgroup != "operations":
            end = _closing_brace(text, position)
            if found["inline"] and not is_overridden:
                yield from _PLAIN_REF.findall(text[position:end])
            position = end + 1
        start = position
    yield text[start:]


def _overridden_blocks(text: str) -> set[int]:
    """Where they start. Of several pre_operations blocks Dataform keeps the last, and so for post_operations."""
    seams = [seam for seam in _SQLX_SEAM.finditer(text) if seam["operations"]]
    blocks = ([seam.start() for seam in seams if seam[0].startswith(kind)] for kind in ("pre", "post"))
    return {start for starts in blocks for start in starts[:-1]}


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for token in tokens(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.start()
    return len(text)
