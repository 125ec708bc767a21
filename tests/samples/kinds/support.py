from dataclasses import replace

import numpy as np

from tests.samples.support import interface
from workbench.samples.comparison import Comparison, show_alone
from workbench.samples.sample import Sample

PICTURE = Sample("picture", {"pixels": np.zeros((1, 3, 64, 96), np.float32)})


def model_of(outputs, sample=PICTURE, folder=None, **facts):
    """An interface that takes the sample and gives such outputs."""
    sides = ({name: (each.dtype.name, *each.shape) for name, each in side.items()} for side in (sample.feeds, outputs))
    return replace(interface(folder, *sides), **facts)


def alone(outputs, sample=PICTURE, folder=None, **facts):
    model = model_of(outputs, sample, folder, **facts)
    return show_alone(model, sample, outputs, "Original", model.labels)


def compared(pairs, sample=PICTURE, folder=None, **facts):
    comparison = Comparison(model_of(pairs[0][0], sample, folder, **facts), draws=True)
    for before, after in pairs:
        comparison.add(sample, before, after)
    return comparison
