"""Words and numbers as a page or a plot shows them."""

import html
import math
import re
from collections.abc import Sequence

# XML allows none of these, and one would make a whole drawing unreadable.
_UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Markup(str):
    """HTML that gwsel has made. Any other text is escaped on its way into a page."""


def escaped(text: object) -> str:
    return text if isinstance(text, Markup) else html.escape(_UNPRINTABLE.sub("\ufffd", str(text)))


def paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escaped(text)}</p>' if style else f"<p>{escaped(text)}</p>"


def note(text: str) -> str:
    return paragraph(text, "note")


def shortened(text: object, most: int) -> str:
    text = str(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def signed(text: str) -> str:
    """Numbers with the minus sign in place of the hyphen."""
    return text.replace("-", "−")


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def metric_name(metric: str) -> str:
    return metric.replace("R2", "R²")


def joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def p_value(neg_log10: float) -> str:
    """Written from its logarithm, so that none underflows."""
    if neg_log10 < 3 or math.isinf(neg_log10):
        return f"{10**-neg_log10:.2g}"
    exponent = math.ceil(neg_log10)
    digits = round(10 ** (exponent - neg_log10), 1)
    digits, exponent = (1.0, exponent - 1) if digits == 10 else (digits, exponent)
    return f"{digits}×10" + f"-{exponent}".translate(_RAISED)
