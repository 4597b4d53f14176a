"""The form in which an identifier is compared. What is stored and shown stays as the source gave it."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from stocktake.config.model import Field
from stocktake.config.syntax import Comparison
from stocktake.core.placeholders import AS_CLEANED, AS_WRITTEN

_MANGLED_NUMBER = r"^[0-9]([.,][0-9]+e\+?|e\+)[0-9]+$"
_IP_ADDRESS = r"^([0-9]{1,3}(\.[0-9]{1,3}){3}([:/][0-9]+|\.in-addr\.arpa)?|\[?[0-9a-f]*:[0-9a-f:]*:[0-9a-f.]*\]?)$"
_NO_DOMAIN = r"\$$|\.$|\$?\.(local|localdomain|lan|home)\.?$"
_OTHER_BYTE_ORDER = [3, 2, 1, 0, 5, 4, 7, 6, *range(8, 16)]
_SPACED_MAC = r"\b" + " ".join([r"([0-9A-Fa-f]{2})"] * 6) + r"\b"


def clean(texts: pl.Series, field: Field) -> tuple[pl.Series, pl.Series]:
    """Each text's form, which is null where it may neither match nor veto, and whether it is a placeholder."""
    lower = texts.str.to_lowercase()
    form = _FORMS[field.compare](lower)
    placeholder = _is_any(lower, AS_WRITTEN[field.compare]) if field.compare else pl.Series(np.zeros(len(texts), bool))
    if field.compare in AS_CLEANED:
        placeholder |= _is_any(form, AS_CLEANED[field.compare])
    if field.placeholders:
        placeholder |= _is_listed(lower, form, field.placeholders, field.compare)
    if field.not_placeholders:
        placeholder &= ~_is_listed(lower, form, field.not_placeholders, field.compare)
    return _unless(placeholder, form), placeholder


def members(cells: pl.Series, field: Field) -> pl.Series:
    """The members of a set's cells, which split on spaces, commas and semicolons."""
    if field.compare:
        is_one_placeholder = _is_any(cells.str.to_lowercase(), AS_WRITTEN[field.compare])
        cells = _unless(is_one_placeholder & cells.str.contains(" ", literal=True), cells)
    if field.compare == "mac":
        cells = cells.str.replace_all(_SPACED_MAC, "$1:$2:$3:$4:$5:$6")
    return cells.str.extract_all(r"[^\s,;]+")


def aliased(text: pl.Expr, field: Field) -> pl.Expr:
    if not field.aliases:
        return text
    return pl.coalesce(text.str.to_lowercase().replace_strict(dict(field.aliases), default=None), text)


def short_name(form: pl.Expr) -> pl.Expr:
    # "J. Smith's laptop" has no domain, and must not be cut down to "j".
    is_free_text = form.str.contains(" ", literal=True) | form.str.starts_with(".")
    return pl.when(is_free_text).then(form).otherwise(form.str.split_exact(".", 0).struct.field("field_0"))


def uuid_in_serial(forms: pl.Series) -> pl.Series:
    """The UUID that a VMware serial spells, and null for any other serial."""
    digits = _unless(~forms.str.starts_with("vmware"), forms).str.strip_prefix("vmware")
    return _uuid(digits) if digits.count() else digits


def _code(lower: pl.Series) -> pl.Series:
    padded = lower.str.contains("^0[0-9]+$")
    form = _mended(lower, padded, lambda digits: digits.str.replace("^0+([0-9])", "$1"))
    return _unless(lower.str.contains(_MANGLED_NUMBER), form)


def _serial(lower: pl.Series) -> pl.Series:
    return _mended(_code(lower), lower.str.starts_with("vmware"), lambda text: text.str.replace_all("[ -]", ""))


def _hex(text: pl.Series, digits: int, tidy: Callable[[pl.Series], pl.Series], usual_separator: str) -> pl.Series:
    pattern = f"^[0-9a-f]{{{digits}}}$"

    def tidied(unusual: pl.Series) -> pl.Series:
        unusual = tidy(unusual)
        return _unless(~unusual.str.contains(pattern), unusual)

    form = text.str.replace_all(usual_separator, "", literal=True)
    if (is_usual := form.str.contains(pattern)).all():
        return form
    unusual = (~is_usual).arg_true()
    return form.scatter(unusual, tidied(text.gather(unusual)))


def _uuid(lower: pl.Series) -> pl.Series:
    digits = _hex(lower, 32, lambda text: text.str.replace_all(r"^(urn:)?uuid:|[{} -]", ""), "-")
    if not digits.count():
        return digits
    sound = digits.drop_nulls() if digits.has_nulls() else digits
    pairs = sound.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt16, 16)).to_numpy()
    # Firmware and hypervisors disagree on the byte order of the first three groups. The lesser stands for both.
    swapped = np.ascontiguousarray(pairs[:, _OTHER_BYTE_ORDER]).view(np.uint8)
    other = pl.Series(swapped).cast(pl.List(pl.UInt8)).cast(pl.Binary).cast(pl.String)
    lesser = sound.zip_with(sound < other, other)
    return digits.clone().scatter(digits.is_not_null().arg_true(), lesser) if digits.has_nulls() else lesser


def _mac(lower: pl.Series) -> pl.Series:
    def tidy(text: pl.Series) -> pl.Series:
        # Solaris and macOS drop each byte's leading zero.
        in_bytes = text.str.contains("^([0-9a-f]{1,2}[:-]){5}[0-9a-f]{1,2}$")
        padded = _mended(text, in_bytes, lambda short: short.str.replace_all(r"\b([0-9a-f])\b", "0$1"))
        return padded.str.replace_all("^0x|[:. -]", "")

    return _hex(lower, 12, tidy, ":")


def _hostname(lower: pl.Series) -> pl.Series:
    name = _mended(lower, lower.str.contains(_NO_DOMAIN), lambda text: text.str.replace(_NO_DOMAIN, ""))
    return _code(_unless(name.str.contains(_IP_ADDRESS) | (name == ""), name))


_FORMS: dict[Comparison | None, Callable[[pl.Series], pl.Series]] = {
    None: lambda lower: lower,
    "ip": lambda lower: lower,
    "label": lambda lower: _unless(lower.str.contains(_MANGLED_NUMBER), lower),
    "code": _code,
    "tag": _code,
    "serial": _serial,
    "uuid": _uuid,
    "mac": _mac,
    "hostname": _hostname,
}


def _is_any(texts: pl.Series, patterns: Iterable[str]) -> pl.Series:
    found = texts.str.contains(f"^(?:{'|'.join(patterns)})$")
    return found.fill_null(False) if found.has_nulls() else found


def _is_listed(lower: pl.Series, form: pl.Series, listed: tuple[str, ...], compare: Comparison | None) -> pl.Series:
    """Whether a value is one that the user listed, in any spelling. A `*` stands for any text."""
    entries = pl.Series(listed).str.strip_chars().str.to_lowercase()
    wildcards = [entry for entry in entries if "*" in entry]
    found = lower.is_in(entries.implode()) | form.is_in(_FORMS[compare](entries).drop_nulls().implode())
    if wildcards:
        bare = [re.sub("[:.-]", "", entry) if compare in ("mac", "uuid") else entry for entry in wildcards]
        patterns = [pl.escape_regex(entry).replace(r"\*", ".*") for entry in [*wildcards, *bare]]
        found |= _is_any(lower, patterns) | _is_any(form, patterns)
    return found.fill_null(False)


def _mended(texts: pl.Series, where: pl.Series, mend: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Applies a slow repair to the few values that need it."""
    if not where.any():
        return texts
    at = where.arg_true()
    return texts.clone().scatter(at, mend(texts.gather(at)))


def _unless(condition: pl.Series, texts: pl.Series) -> pl.Series:
    return texts.set(condition.fill_null(False), None) if condition.any() else texts
