"""Showing names that come from files."""

import unicodedata

# Controls, line breaks, and the bytes of a file name that are not UTF-8.
_UNSAFE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
# The overrides of the writing direction, and the two letters beyond those above that XML cannot hold.
_UNSAFE_LETTERS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufffe\uffff")


def printable(text: str) -> str:
    """One line that a terminal only displays: what it might act on is spelt as an escape, such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in _UNSAFE_CATEGORIES or each in _UNSAFE_LETTERS else each
        for each in text
    )
