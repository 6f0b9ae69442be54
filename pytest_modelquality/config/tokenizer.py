"""Split the text of a check into tokens, so that keywords and operators inside quotes are ordinary text."""

import re
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from .checks import CheckSyntaxError

_QUOTED = r""" "(?:[^"\\]|\\.)*" | '[^']*' | “[^“”]*” | ‘[^‘’]*’ | `[^`]*` """
_TOKEN = re.compile(
    rf"""
      (?P<quoted> (?<![^\s=<>≤≥≠,(]) (?:{_QUOTED}) )  # The apostrophe in O'Brien opens no quote.
    | (?P<operator> <= | >= | == | != | <> | => | =< | [<>=≤≥≠] )
    | (?P<regress> (?i: (?:does|do|must|should) [\s_]* n[o'’]t [\s_]* regress\b ) )
    | (?P<punctuation> [(),] )
    | (?P<word> (?: [^\s<>=≤≥≠(),!]++ | !(?!=) )++ )
    """,
    re.VERBOSE,
)
_QUOTED_LITERAL = re.compile(_QUOTED, re.VERBOSE)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U00(0[0-9a-f]|10)[0-9a-f]{4}|[nrt\"\\])")


class Token(NamedTuple):
    kind: str  # The name of a group of `_TOKEN`.
    text: str
    start: int
    end: int


@dataclass(slots=True)
class TokenSpan:
    """Consecutive tokens of `source`. Slicing gives a narrower span."""

    source: str
    tokens: list[Token]

    @classmethod
    def from_text(cls, source: str) -> Self:
        return cls(source, [Token(str(match.lastgroup), match[0], *match.span()) for match in _TOKEN.finditer(source)])

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, indices: slice) -> TokenSpan:
        return TokenSpan(self.source, self.tokens[indices])

    def __str__(self) -> str:
        """Return the source text of the span, with its inner whitespace."""
        return self.source[self.tokens[0].start : self.tokens[-1].end] if self.tokens else ""

    def find(self, predicate: Callable[[Token], bool]) -> int:
        """Return the index of the first token that meets `predicate`, or the span's length if none does."""
        return next((index for index, token in enumerate(self.tokens) if predicate(token)), len(self))

    def find_closing_parenthesis(self) -> int:
        """Return the index of the `)` that matches the first token, or else of the last `)`, or the span's length."""
        depth, closing_index = 0, len(self)
        for index, token in enumerate(self.tokens):
            depth += (token.text == "(") - (token.text == ")")
            if token.text == ")":
                closing_index = index
                if not depth:
                    break
        return closing_index

    def find_keyword(self, *keywords: str) -> int:
        return self.find(lambda token: self._is_keyword(token, keywords))

    def has_keyword(self, *keywords: str) -> bool:
        return self.find_keyword(*keywords) < len(self)

    def has_kind(self, *kinds: str) -> bool:
        return any(token.kind in kinds for token in self.tokens)

    def _is_keyword(self, token: Token, keywords: tuple[str, ...]) -> bool:
        """A keyword follows whitespace, so the value in `unit=per` is none."""
        return token.text.casefold() in keywords and not self.source[token.start - 1 : token.start].strip()

    def split(self, is_separator: Callable[[Token], bool]) -> list[TokenSpan]:
        separator_indices = [index for index, token in enumerate(self.tokens) if is_separator(token)]
        return [self[start + 1 : end] for start, end in pairwise([-1, *separator_indices, len(self)])]

    def split_at_keyword(self, keyword: str) -> list[TokenSpan]:
        return self.split(lambda token: self._is_keyword(token, (keyword,)))

    def substitute(self, replacement: str) -> str:
        """Return `source` with this span, which must not be empty, replaced."""
        return (self.source[: self.tokens[0].start] + replacement + self.source[self.tokens[-1].end :]).strip()

    @contextmanager
    def expand_correction(self, prefix: str = "") -> Generator[None]:
        """Turn a correction of this span, or of its text after `prefix`, into a correction of the whole source."""
        try:
            yield
        except CheckSyntaxError as error:
            error.correction = error.correction and self.substitute(prefix + error.correction)
            raise


def unquote_literal(text: str) -> str:
    """Remove the quotes around `text`, if any. Only double quotes support backslash escapes."""
    if not _QUOTED_LITERAL.fullmatch(text):
        return text
    if not text.startswith('"'):
        return text[1:-1]
    return _ESCAPE.sub(lambda match: match[0].encode().decode("unicode_escape"), text[1:-1])
