"""Tiny classifiers with their configs, and samples for them."""

import json

import numpy as np
import onnx
from PIL import Image

from tests.support import write_model

WORDS = ["[PAD]", "[UNK]", "good", "bad", "day", "night", "very", "film", "book", "is", "a", "no"]


def text_model(folder, count=40):
    random = np.random.default_rng(0)
    text = """g (int64[batch_size, sequence_length] input_ids, int64[batch_size, sequence_length] attention_mask)
        => (float[batch_size, 2] logits) <int64[1] last = {2}, int64[1] tokens = {1}> {
        rows = Gather(table, input_ids)
        kept = Cast<to = 1>(attention_mask)
        column = Unsqueeze(kept, last)
        masked = Mul(rows, column)
        pooled = ReduceSum<keepdims = 0>(masked, tokens)
        hidden = Tanh(pooled)
        logits = MatMul(hidden, head)
    }"""
    weights = {"table": random.normal(size=(len(WORDS), 32)) / 2, "head": random.normal(size=(32, 2))}
    model = write_model(folder / "text" / "model.onnx", text, **{k: v.astype("f") for k, v in weights.items()})
    vocabulary = {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": vocabulary,
    }
    model.with_name("tokenizer.json").write_text(json.dumps(tokenizer))
    model.with_name("config.json").write_text(json.dumps({"id2label": {"0": "sad", "1": "glad"}}))
    lines = [" ".join(["<b>é", *random.choice(WORDS[2:], random.integers(3, 7))]) for _ in range(count)]
    (sentences := folder / "sentences.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return model, sentences


def photo_model(folder, count=12):
    random = np.random.default_rng(0)
    text = """g (float[batch_size, 3, 16, 16] pixel_values) => (float[batch_size, 10] logits) {
        [first] a = Conv<strides = [2, 2]>(pixel_values, w)
        b = Relu(a)
        [second] c = Conv(b, v)
        d = Relu(c)
        e = GlobalAveragePool(d)
        f = Flatten(e)
        [head] logits = Gemm(f, head)
    }"""
    shapes = {"w": (16, 3, 3, 3), "v": (16, 16, 3, 3), "head": (16, 10)}
    weights = {name: (random.normal(size=shape) / 5).astype("f") for name, shape in shapes.items()}
    model = write_model(folder / "photo" / "model.onnx", text, **weights)
    config = {"size": {"height": 16, "width": 16}, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    model.with_name("preprocessor_config.json").write_text(json.dumps(config))
    model.with_name("config.json").write_text(json.dumps({"id2label": {str(n): f"kind {n}" for n in range(10)}}))
    (photos := folder / "photos").mkdir()
    for number in range(count):
        pixels = np.clip(random.integers(0, 256, 3) + random.normal(0, 30, (24, 32, 3)), 0, 255)
        Image.fromarray(pixels.astype(np.uint8)).save(photos / f"photo {number}.png")
    return model, photos


def yolo_model(path, bias=-4):
    """YOLOv8's form, with Ultralytics' metadata. It finds red and blue squares of 16 pixels, or with -40 nothing."""
    text = """g (float[1, 3, 64, 64] images) => (float[1, 6, 16] output0) <int64[3] shape = {1, -1, 16}> {
        cells = Conv<strides = [16, 16]>(images, w, b)
        flat = Reshape(cells, shape)
        moves, logits = Split<axis = 1>(flat, sizes)
        boxes = Add(moves, grid)
        scores = Sigmoid(logits)
        output0 = Concat<axis = 1>(boxes, scores)
    }"""
    mixes = np.vstack([np.full((4, 3), 0.1), [[8, -4, -4], [-4, -4, 8]]])
    xs, ys = np.meshgrid(*[np.arange(8, 64, 16)] * 2)
    weights = {
        "w": np.float32(np.tile(mixes[..., None, None], (16, 16)) / 256),
        "b": np.float32([0, 0, 0, 0, bias, bias]),
        "grid": np.float32([[xs.ravel(), ys.ravel(), [16] * 16, [16] * 16]]),
        "sizes": np.int64([4, 2]),
    }
    model = onnx.load(write_model(path, text, **weights))
    names = str({0: "<b>red", 1: "blue"})
    metadata = {"author": "Ultralytics", "task": "detect", "stride": "32", "imgsz": "[64, 64]", "names": names}
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def square_photos(folder, count=12):
    """Of 128 × 64 pixels, each with one square and with YOLO's label for it."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        pixels, (column, row) = random.integers(90, 130, (64, 128, 3), np.uint8), divmod(number % 8, 2)
        pixels[32 * row : 32 * row + 32, 32 * column : 32 * column + 32] = [(255, 0, 0), (0, 0, 255)][number % 2]
        Image.fromarray(pixels).save(folder / f"secret {number}.png")
        (folder / f"secret {number}.txt").write_text(f"{number % 2} {(column + 0.5) / 4} {(row + 0.5) / 2} 0.25 0.5")
    return folder
