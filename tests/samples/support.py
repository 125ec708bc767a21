import json

import numpy as np
from PIL import Image

from workbench.graph.model.description import TensorInfo
from workbench.samples.interface import ModelInterface
from workbench.samples.options import SampleOptions
from workbench.samples.sample_set import open_samples

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "red", "green", "blue", "cat", "dog", "bird", "sleeps", "runs", ","]
CLS, SEP = 2, 3


def write_tokenizer(folder):
    """A word for each token, and BERT's frame around them."""
    tokenizer = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", SEP], "cls": ["[CLS]", CLS]},
        "model": {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", {"pad_token": "[PAD]"})


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")


def write_labels(folder, *names):
    write_json(folder / "config.json", {"id2label": dict(enumerate(names))})


def write_picture(path, colour, size=(8, 8)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def ids(text):
    return [WORDS.index(word) for word in text.split()]


def interface(folder, inputs, outputs=None):
    """Tensors as name: (dtype, *shape)."""
    sides = (inputs, outputs or {"logits": ("float32", 1, 3)})
    infos = (tuple(TensorInfo(name, dtype, tuple(shape)) for name, (dtype, *shape) in side.items()) for side in sides)
    return ModelInterface(*infos, folder)


def text_interface(folder, output="embedding", length=8, batch=1):
    write_tokenizer(folder)
    inputs = dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), ("int64", batch, length))
    outputs = {"embedding": {"embedding": 4}, "score": {"logits": 1}, "classes": {"logits": 2}}[output]
    return interface(folder, inputs, {name: ("float32", batch, width) for name, width in outputs.items()})


def read(path, model, **options):
    samples = open_samples(path, model, SampleOptions(**options))
    return list(samples), " ".join(samples.notes())


def tone(hertz, rate, seconds=0.25):
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)).astype(np.float32)
