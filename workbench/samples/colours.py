"""The colours of classes and of differences. They take dark text, and so suit a photo and both themes."""

from workbench.samples.marked_text import Mark

INK = "#14171c"
DIFFERENCE = "#ff7a45"
"""No class has an orange or a red, so that this stands out under the common kinds of colour blindness too."""

_CLASSES = ("#6cc4ff", "#5fe0a8", "#c9a7ff", "#f2e661", "#5ee6e6", "#ffa8dc", "#b4e36b", "#9fb0ff", "#d9dde3")


def class_colour(index: int) -> str:
    return _CLASSES[index % len(_CLASSES)]


def mark_colour(mark: Mark) -> str:
    return DIFFERENCE if mark.differs else class_colour(mark.series)
