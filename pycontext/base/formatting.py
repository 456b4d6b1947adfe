"""Numbers and times as a report spells them."""

from datetime import datetime, timedelta

LAST_MICROSECOND = 253_402_300_799_999_999  # Of the year 9999.
EPOCH = datetime(1970, 1, 1)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def rounded(number: int) -> str:
    """To three figures, once it is long."""
    if number < 100_000:
        return f"{number:,}"
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, unit = next((size, unit) for size, unit in units if number >= 0.9995 * size)
    return f"{number / size:.3g}{unit}"


def iso_time(microseconds: int) -> str:
    elapsed = timedelta(0, 0, min(max(microseconds, 0), LAST_MICROSECOND))
    return f"{(EPOCH + elapsed).isoformat()}Z"
