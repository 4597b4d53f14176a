"""Keeps a spreadsheet from running the text in a CSV file as a formula."""

import polars as pl

# Text that already has apostrophes in front gains one too, or the guard could not be undone.
_FORMULA = r"[' \n]*[=+\-@\t\r]"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def looks_like_formula(text: pl.Expr) -> pl.Expr:
    """Whether `guarded` may have anything to do."""
    return text.str.contains(f"^{_FORMULA}")


def guarded(text: pl.Expr) -> pl.Expr:
    """The text, behind an apostrophe if a spreadsheet would run it."""
    would_run = looks_like_formula(text) & ~text.str.contains(_NEGATIVE_NUMBER)
    return pl.when(~would_run).then(text).otherwise("'" + text)


def unguarded(text: pl.Expr) -> pl.Expr:
    """The text as it was before `guarded`, for an exported file that is loaded back."""
    return text.str.replace(f"^'({_FORMULA})", "${1}")
