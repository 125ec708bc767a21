"""Places, times, cosines and lists of names, written one way in every view of a result."""

from collections.abc import Sequence

from workbench.worker.messages.providers import RunsOn

NO_VALUE = "–"
WHERE: dict[RunsOn, str] = {"device": "on this device", "emulator": "in the emulator", "cpu": "on the CPU"}


def format_ms(ms: float) -> str:
    if round(ms, 1) >= 100:
        return f"{ms:,.0f} ms"
    return f"{ms:#.3g} ms" if ms >= 0.1 else f"{ms:.3f} ms"


def cosine_text(cosine: float) -> str:
    return f"{cosine:.5f}"


def number_cell(value: float | None, form: str) -> str:
    return NO_VALUE if value is None else format(value, form)


def first_names(names: Sequence[str], most: int = 3) -> str:
    """As in "a, b, c and 12 more"."""
    text = ", ".join(names[:most])
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def where_it_ran(ran_on: RunsOn, variant: str) -> str:
    """As in "on the CPU, as the variant cpu"."""
    return f"{WHERE[ran_on]}, as the variant {variant}" if variant else WHERE[ran_on]
