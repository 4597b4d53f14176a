"""Turns the bytes of a text file into UTF-8, which the parsers read."""

from codecs import BOM_UTF8

from stocktake.errors import SourceError

# In order of preference: text that is valid UTF-8 is so by design, though cp1252 may make it look more like a language.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
# Serial numbers and codes look like noise to a detector of prose, whose own limit is 0.2.
_MOST_NOISE = 1.0


def as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    """The content in UTF-8 with no byte-order mark. It is not copied if it is so already."""
    if encoding is None:
        encoding = _detect(name, content)
        if encoding == "utf_8":
            return content.removeprefix(BOM_UTF8)
    try:
        return content.decode(encoding).encode().removeprefix(BOM_UTF8)
    except LookupError:
        raise SourceError(f'{name} cannot be read as "{encoding}", which is no known `encoding`.') from None
    except UnicodeError as error:
        raise SourceError(f"{name} is not {encoding} text ({error}). Correct `encoding`.") from None


def _detect(name: str, content: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MOST_NOISE, enable_fallback=False)
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    for encoding in _ENCODINGS:
        if encoding in possible:
            return encoding
    raise SourceError(
        f"{name} is not text in UTF-8, UTF-16 or Windows-1252. "
        'Name its `encoding`, such as "cp1250" or "shift_jis", or its `format` if it is not a text file.'
    )
