"""Realistic inputs, for a model whose tokenizer or preprocessor config tells what it takes."""

import wave
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.graph.transforms.values import Array
from workbench.samples.interface import ModelInterface
from workbench.stages.verify.probe import Probe

_SENTENCES = (
    "Yes.",
    "Where can I park near the station?",
    "The parcel arrived two days late, and the box was torn, but nothing inside was broken and I would order again.",
    "On 14 March 2021, 3,750 people paid $19.99 each (about 18 €); see https://example.com/prices?id=42 for more!",
    "Überall blühten die Kirschbäume. 今日は天気がいいですね。 Привет, как дела?",
)
_PAIR = ("How long does a loaf of bread take to bake?", "Bake the loaf for forty minutes, then let it cool on a rack.")
_PICTURE_SIDE = 256
_PICTURES = {
    "a generated picture": (20, 235),
    "a generated dark picture": (0, 60),
    "a generated bright one": (150, 255),
}
_LOUDNESS = {"generated speech": 0.3, "quiet generated speech": 0.02, "loud generated speech": 1.0}
_LONGEST_SPEECH_SECONDS = 10
_HUM_SMOOTHING = 16
_FULL_SCALE = 32767


def realistic_probes(interface: ModelInterface, folder: Path) -> list[Probe]:
    """Empty if nothing tells the domain. Raises WorkbenchError if the configs do not suit the model."""
    from workbench.samples.images import takes_images
    from workbench.samples.text import TOKENIZER, takes_text

    if takes_text(interface):
        return _texts(interface) if interface.find_preprocessor(TOKENIZER) else []
    if takes_images(interface):
        return list(_pictures(interface, folder))
    return list(_recordings(interface, folder)) if interface.audio_settings()[0] else []


def long_text(tokens: int) -> str:
    """At least that long."""
    passage = " ".join(_SENTENCES[2:4])
    return " ".join([passage] * (1 + tokens // len(passage.split())))


def speech(length: int, rate: int) -> Array:
    """Like a 16-bit recording of a voice, from -1 to 1: syllables of falling harmonics, and a faint hum between them.

    Its spectrum spans as wide a range as a real one, which white noise does not.
    """
    seconds = np.arange(length) / rate
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(2 * seconds)) / rate
    voice = sum(np.sin(number * phase) / number**1.5 for number in range(1, 25))
    syllables = np.clip(np.sin(2 * np.pi * 2.5 * seconds + 0.5), 0, None) ** 2
    noise = np.random.default_rng(0).standard_normal(length)
    window = np.hanning(_HUM_SMOOTHING)
    hum = np.convolve(noise, window / window.sum())[:length]
    sound = voice * syllables + 3e-3 * hum
    recorded: Array = np.round(sound / np.abs(sound).max() * _FULL_SCALE + noise / 2) / (_FULL_SCALE + 4)
    return recorded


def _texts(interface: ModelInterface) -> list[Probe]:
    """The longest one that is padded comes first."""
    from workbench.samples.text import TextEncoder

    encoder = TextEncoder(interface)
    samples = [encoder.encode("a built-in sentence", (text,)) for text in _SENTENCES]
    if "types" in encoder.roles.values():
        samples.append(encoder.encode("a built-in pair of sentences", _PAIR))
    if encoder.length:
        samples.append(encoder.encode("a built-in text of the full length", (long_text(encoder.length),)))
    samples.sort(key=lambda sample: (sample.was_cut or sample.length == encoder.length, -(sample.length or 0)))
    return [Probe(sample, "real") for sample in samples]


def _pictures(interface: ModelInterface, folder: Path) -> Iterator[Probe]:
    from PIL import Image

    from workbench.samples.images import ImageEncoder

    encoder, random = ImageEncoder(interface), np.random.default_rng(0)
    for number, (name, (darkest, brightest)) in enumerate(_PICTURES.items()):
        # As in a photo, there are a few hard edges, and less contrast in the finer details.
        layers = []
        for cells, blur in ((4, Image.Resampling.NEAREST), *((side, Image.Resampling.BICUBIC) for side in (6, 24, 96))):
            coarse = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
            layers.append(np.asarray(coarse.resize((_PICTURE_SIDE, _PICTURE_SIDE), blur)) / np.sqrt(cells))
        scene = np.sum(layers, axis=0)
        pixels = np.interp(scene, np.percentile(scene, [1, 99]), (darkest, brightest)).astype(np.uint8)
        path = folder / f"{number}.bmp"
        Image.fromarray(pixels).save(path)
        yield Probe(replace(encoder.encode(name, path), file=None), "likely")


def _recordings(interface: ModelInterface, folder: Path) -> Iterator[Probe]:
    from workbench.samples.audio_features import AudioEncoder

    encoder = AudioEncoder(interface)
    rate = encoder.format.rate
    sound = speech(min(encoder.format.length or rate, _LONGEST_SPEECH_SECONDS * rate), rate)
    for number, (name, loudness) in enumerate(_LOUDNESS.items()):
        path = folder / f"{number}.wav"
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes((sound * loudness * _FULL_SCALE).astype("<i2").tobytes())
        yield Probe(replace(encoder.encode(name, path), file=None), "likely")
