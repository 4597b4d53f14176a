"""Finds a column's value in a JSON document."""

import re
from collections.abc import Callable
from functools import lru_cache

from stocktake.sources.formats.headers import header_key

Finder = Callable[[object], object]


class PathError(Exception):
    """A JMESPath that cannot be applied to a document."""


def finder(path: str) -> Finder:
    """A function that gives the value of a key with this very name, else what the path finds, else None."""
    follow = _key_follower(path.split(".")) if _is_plain(path) or syntax_error(path) else _interpreter(path)

    def find(document: object) -> object:
        value = _member(document, path)
        return follow(document) if value is None else value

    return find


def syntax_error(path: str) -> str | None:
    """Why the path is no JMESPath, in which case it is taken as keys with dots between them."""
    import jmespath

    try:
        jmespath.compile(path)
    except jmespath.exceptions.JMESPathError as error:
        return str(error).partition("\n")[0].rstrip(":")
    return None


def _is_plain(path: str) -> bool:
    return re.fullmatch(r"[\w. -]+", path) is not None


def _key_follower(keys: list[str]) -> Finder:
    def follow(value: object) -> object:
        for key in keys:
            value = _member(value, key)
        return value

    return follow


def _interpreter(path: str) -> Finder:
    import jmespath

    expression = jmespath.compile(path)

    def search(document: object) -> object:
        try:
            return expression.search(document)
        except (ValueError, TypeError) as error:
            if isinstance(error, jmespath.exceptions.JMESPathTypeError) and error.current_value is None:
                return None  # A function was given a path that finds nothing.
            raise PathError(f'the path "{path}" fails on it: {error}') from None

    return search


def _member(value: object, key: str) -> object:
    if not isinstance(value, dict):
        return None
    return value[key] if key in value else value.get(_spelling(key, tuple(value)))


@lru_cache(maxsize=4096)
def _spelling(key: str, keys: tuple[str, ...]) -> str | None:
    wanted = header_key(key)
    return next((candidate for candidate in keys if header_key(candidate) == wanted), None)
