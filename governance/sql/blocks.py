"""A script as a tree of blocks. One that is never closed ends with the script, and a stray END is ignored."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from governance.sql.lexer import FLAGS, Opener, Statement, StatementKind, openers_and_rest, split

LOOPS = ("LOOP", "WHILE", "REPEAT", "FOR")

_BRANCHES = {"ELSEIF": ("IF",), "ELSE": ("IF", "CASE"), "WHEN": ("CASE",), "EXCEPTION": ("BEGIN",)}
"""For each word that starts a further branch, the blocks that it can be in."""
_END = re.compile(r"END\b\s*+(?P<word>(?:IF|CASE|LOOP|WHILE|FOR|REPEAT)\b)?|(?P<until>UNTIL)\b", FLAGS)


@dataclass
class Block:
    word: str
    branches: list[list[Node]] = field(default_factory=lambda: [[]])
    """After BEGIN, the second is the exception handler."""
    has_else: bool = False


@dataclass
class Procedure:
    head: Statement
    sql: str
    """The whole CREATE PROCEDURE statement."""
    body: Block | None
    """None if it is not written in SQL."""


Node = Statement | Block | Procedure


def tree(scripts: Iterable[str]) -> list[Node]:
    """A block may start in one of these scripts and end in another."""
    pieces = [piece for script in scripts for piece in split(script) if piece.outline.strip()]
    blocks = [Block("")]
    heads: dict[int, tuple[Statement, int]] = {}  # By the depth of its body, a procedure's head and first piece.
    for index, piece in enumerate(pieces):
        for item in _items(piece):
            block = blocks[-1]
            if isinstance(item, Opener):
                _open(item, blocks)
            elif item.kind is StatementKind.PROCEDURE and item.outline.upper().endswith("BEGIN"):
                heads[len(blocks)] = item, index
                _open(Opener("BEGIN"), blocks)
            elif item.kind is StatementKind.PROCEDURE:
                block.branches[-1].append(Procedure(item, item.sql, None))
            elif _ended_by(item) == block.word:
                if item.asserted:
                    block.branches[-1].append(item)
                blocks.pop()
                if len(blocks) in heads:
                    head, first = heads.pop(len(blocks))
                    sql = ";".join(each.sql for each in pieces[first : index + 1])
                    blocks[-1].branches[-1][-1] = Procedure(head, sql[sql.index(head.sql) :], block)
            else:
                block.branches[-1].append(item)
    return blocks[0].branches[0]


def _items(piece: Statement) -> Iterator[Opener | Statement]:
    """The head of a procedure comes by itself, up to and with its BEGIN."""
    while True:
        *openers, rest = openers_and_rest(piece)
        yield from openers
        assert isinstance(rest, Statement)
        begin = rest.find("BEGIN") if rest.kind is StatementKind.PROCEDURE else None
        if not begin:
            yield rest
            return
        yield rest.part(0, begin.end())
        piece = rest.part(begin.end())


def _open(opener: Opener, blocks: list[Block]) -> None:
    block = blocks[-1]
    branch: list[Node] = [opener.first] if opener.first else []
    if opener.word not in _BRANCHES:
        inner = Block(opener.word, [branch])
        block.branches[-1].append(inner)
        blocks.append(inner)
    elif block.word in _BRANCHES[opener.word]:
        block.branches.append(branch)
        block.has_else |= opener.word == "ELSE"


def _ended_by(statement: Statement) -> str | None:
    end = _END.match(statement.outline)
    if not end:
        return None
    if end["until"]:
        return "REPEAT"
    return (end["word"] or "BEGIN").upper()
