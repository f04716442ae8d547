"""Users' text: one spelling for labels, and a form that is safe to show."""

import hashlib
import re
import unicodedata


def one_spelling(text: str) -> str:
    """Labels that look alike must be equal, or one person would silently become two."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def plain(text: str) -> str:
    """Spell out the control characters that could steer a terminal or break a row."""
    return re.sub(
        "[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]",
        lambda match: ascii(match[0])[1:-1],
        text,
    )


def storable(text: str) -> str:
    """File names that are not valid UTF-8, with their odd bytes spelled out."""
    return text.encode(errors="backslashreplace").decode()


def counted(count: int, noun: str, plural: str = "") -> str:
    """As in "1 pass" and "2 passes"."""
    return f"{count:,} {noun if count == 1 else plural or noun + ('es' if noun.endswith('s') else 's')}"


def loosely(text: str) -> str:
    """Equal for labels that differ only in letter case, spacing or width."""
    return one_spelling(unicodedata.normalize("NFKC", text)).casefold()


def short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
