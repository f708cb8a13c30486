"""A user's own words for a row and a group, such as "visit" and "patient", in our sentences."""

import re
from typing import Any, NamedTuple

#: Labels and column names are always quoted, and must stay as they are.
QUOTED = r"""(?<!\w)(?>'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?)"""
# So must an argument, which is followed by "=".
_PATTERN = re.compile(rf"{QUOTED}|\b(?P<article>[Aa] )?(?P<noun>row|group)(?P<plural>s)?\b(?!=)")


class Nouns(NamedTuple):
    """Each is a singular and a plural."""

    row: tuple[str, str] = ("row", "rows")
    group: tuple[str, str] = ("group", "groups")

    def say(self, text: str) -> str:
        return _PATTERN.sub(self._replacement, text)

    def _replacement(self, match: re.Match[str]) -> str:
        if not match["noun"]:
            return match[0]
        word = getattr(self, match["noun"])[bool(match["plural"])]
        if not match["article"] or word == match["noun"]:
            return (match["article"] or "") + word
        # Spelling does not say whether a word takes "a" or "an".
        return f"{'Each' if match['article'] == 'A ' else 'each'} {word}"


def singular_and_plural(name: str, given: Any) -> tuple[str, str]:
    words = (given, f"{given}s") if isinstance(given, str) else given
    is_pair = isinstance(words, tuple | list) and len(words) == 2
    if not (is_pair and all(isinstance(word, str) and word.strip() for word in words)):
        raise TypeError(f"{name} must be a word, or a word and its plural; got {given!r:.60}.")
    return words[0], words[1]
