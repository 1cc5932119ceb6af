"""Amounts of money in words."""

_SCALES = ((1e9, "trillion"), (1e6, "billion"), (1e3, "million"))


def money(thousands: float, currency: str = "") -> str:
    """Such as "412 billion" or "USD 3.5 million".

    Args:
        thousands: The amount in thousands, as filings give it.
        currency: What to put before it, if anything.
    """
    if not thousands:
        return f"{currency} 0".lstrip()
    size, word = next((scale for scale in _SCALES if abs(thousands) >= scale[0]), (1, "thousand"))
    scaled = thousands / size
    decimals = 1 if size > 1 and abs(scaled) < 10 else 0
    return f"{currency} {scaled:z,.{decimals}f} {word}".replace("-", "−").lstrip()
