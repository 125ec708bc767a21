"""Counts, shares and numbers, written one way everywhere."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def share_text(share: float) -> str:
    """Only all is written as 100%, and only none as 0%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{round(share * 100, 1):g}%"


def number_text(number: float) -> str:
    """To four digits, and with no exponent for the sizes that half precision is compared with."""
    return f"{float(f'{number:.4g}'):,.0f}" if 1000 <= abs(number) < 1e9 else f"{number:.4g}"
