"""An output's Python program and README feed an input as `try` does."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

import workbench as api
from tests.jobs.evaluation.models import text_model
from tests.samples.support import interface, read, write_json, write_labels, write_picture
from tests.stages.handoff.toolchains import run_python
from tests.support import write_model

# Pillow's mode, and a format that holds it.
FILES = [
    *[(mode, "png") for mode in ("RGB", "RGBA", "LA", "P", "I;16", "1")],
    *[(mode, "tiff") for mode in ("F", "I", "I;16B", "CMYK")],
    *[(mode, "JPG") for mode in ("RGB", "CMYK")],
    ("P", "gif"),
    ("RGBA", "webp"),
]
SIZES = [
    {"size": {"height": 6, "width": 6}},
    {"size": {"shortest_edge": 8}, "crop_size": 6},
    {"size": {"height": 9, "width": 7}, "crop_size": 6},
    {"size": 6, "crop_pct": 0.8},
    {"size": {"shortest_edge": 10}, "crop_size": 8},
    {"size": {"longest_edge": 6}, "do_pad": True, "pad_size": 6},
]


def draw_picture(path, mode, size, orientation):
    noise = np.random.default_rng(size).integers(0, 256, (*size, 4), np.uint8)
    deep = {"F": ("f4", 1 / 255), "I": ("i4", 257), "I;16": ("<u2", 257), "I;16B": (">u2", 257)}
    if mode in deep:
        dtype, factor = deep[mode]
        picture = Image.fromarray((noise[..., 0] * float(factor)).astype(dtype))
    else:
        picture = Image.fromarray(noise).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture.save(path, exif=exif)
    return path


def picture_model(folder, channels_last, channels, side, dtype="float", masked=False):
    """Four numbers, each of which depends on every pixel's place and channel."""
    shape = f"{side}, {side}, {channels}" if channels_last else f"{channels}, {side}, {side}"
    mask = f", int64[1, {side}, {side}] pixel_mask" if masked else ""
    text = f"""g ({dtype}[1, {shape}] x{mask}) => (float[1, 4] embedding) <int64[2] axes = {{2, 3}}> {{
        f = Cast<to = 1>(x)
        t = Transpose<perm = {[0, 3, 1, 2] if channels_last else [0, 1, 2, 3]}>(f)
        c = Conv(t, w)
        a = Abs(c)
        embedding = ReduceSum<keepdims = 0>(a, axes)
    }}"""
    weights = np.random.default_rng(0).normal(size=(4, channels, 3, 3)).astype("f")
    return write_model(folder / "model" / "model.onnx", text, w=weights)


def compiled(model, **options):
    report = api.compile_model(model, model.parent.parent / "out", target="cpu", verify="none", **options)
    return Path(report.output).parent


def assert_alike(folder, *texts, file=None):
    tried = [line.value for line in api.try_model(folder, *texts, file=file).result]
    printed = re.search(r"\]: (.*)", run_python(folder, *(texts or [file])).stdout)[1]
    assert [float(word) for word in printed.split()[: len(tried)]] == pytest.approx(tried, rel=2e-5)


steps = st.fixed_dictionaries(
    {"order": st.sampled_from(["bgr", "rgb", "bgra", "rgba"])},
    optional={
        "camera": st.sampled_from(["12x9", "6", "0"]),
        "resize": st.sampled_from(["9", "8x10"]),
        "filter": st.sampled_from(["cubic", "nearest"]),
        "model-order": st.just("bgr"),
    },
)
pictures = st.tuples(st.sampled_from(FILES), st.tuples(st.integers(3, 20), st.integers(3, 20)), st.integers(1, 8))


@settings(max_examples=10, phases=[Phase.generate])  # each step of shrinking would be a compile
@given(
    step=steps | st.none(),
    sizes=st.sampled_from(SIZES),
    resample=st.integers(0, 3),
    flipped=st.booleans(),
    channels_last=st.booleans(),
    channels=st.sampled_from([3, 3, 1]),
    picture=pictures,
)
def test_the_program_gives_what_try_gives(
    tmp_path_factory, step, sizes, resample, flipped, channels_last, channels, picture
):
    folder = tmp_path_factory.mktemp("drawn")
    model = picture_model(folder, channels_last, channels, 6)
    config = {"image_mean": [0.2, 0.5, 0.7][:channels], "image_std": [0.3, 0.5, 0.9][:channels], "resample": resample}
    write_json(model.with_name("preprocessor_config.json"), config | sizes | {"do_flip_channel_order": flipped})
    output = compiled(model, pre=["image:" + ",".join(map("=".join, step.items()))] if step else [])
    (mode, suffix), size, orientation = picture
    assert_alike(output, file=draw_picture(folder / f"é.{suffix}", mode, size, orientation))


def test_the_program_reads_every_kind_of_file_as_the_app_does(tmp_path):
    output = compiled(picture_model(tmp_path, True, 3, 6, "uint8"))
    for at, (mode, suffix) in enumerate(FILES):
        draw_picture(tmp_path / f"{at}.{suffix}", mode, (7, 11), 6)
    from_picture = runpy.run_path(str(output / "usage/run.py"))["from_picture"]
    samples, _ = read(tmp_path, interface(None, {"x": ("uint8", 1, 6, 6, 3)}))
    assert len(samples) == len(FILES)
    for sample in samples:
        assert np.array_equal(from_picture(sample.file)[1]["x"], sample.feeds["x"]), sample.name


@pytest.mark.parametrize(
    ("side", "masked", "options"), [("side", False, {}), ("side", False, {"dims": {"side": [4, 8]}}), (6, True, {})]
)
def test_open_sizes_several_sizes_and_masks_are_fed_alike(tmp_path, side, masked, options):
    model = picture_model(tmp_path, False, 3, side, masked=masked)
    write_json(model.with_name("preprocessor_config.json"), {"size": 10, "crop_size": 8, "image_mean": 0.5})
    assert_alike(compiled(model, **options), file=draw_picture(tmp_path / "a.png", "RGB", (3, 4), 1))


def test_the_jobs_own_pixel_order_and_preprocessor_reach_the_program(tmp_path):
    write_json(config := tmp_path / "elsewhere.json", {"size": 6, "image_mean": [0.1, 0.5, 0.9]})
    picture = draw_picture(tmp_path / "a.png", "RGB", (7, 11), 1)
    model = picture_model(tmp_path, False, 3, 6)
    assert_alike(compiled(model, samples=picture, pixel_order="bgr", preprocessor=config), file=picture)


def test_red_is_red_and_every_text_names_the_order(tmp_path):
    text = "g (float[1, 3, 4, 4] x) => (float[1, 3] logits) { p = GlobalAveragePool(x)  logits = Flatten(p) }"
    model = write_model(tmp_path / "model" / "model.onnx", text)
    write_labels(model.parent, "red", "green", "blue")
    write_picture(tmp_path / "red.png", "red")
    output = compiled(model, pre="image:order=bgr")
    assert "Label: red" in run_python(output, tmp_path / "red.png").stdout
    for name in ("README.md", "usage/main.cpp", "usage/Program.cs"):
        assert "blue, green, red" in (output / name).read_text(encoding="utf-8")
    (tmp_path / "red.png").write_text("no picture")
    failed = run_python(output, tmp_path / "red.png", check=False)
    assert (failed.returncode, "red.png" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)


def test_text_of_an_open_length_is_cut_where_try_cuts_it(tmp_path):
    model, _ = text_model(tmp_path)
    graph = onnx.load(model)
    for value in graph.graph.input:
        value.type.tensor_type.shape.dim[1].dim_param = "words"  # no size is proposed for it
    onnx.save(graph, model)
    model.with_name("tokenizer_config.json").write_text(json.dumps({"model_max_length": 3}))
    output = compiled(model)
    assert run_python(output, "good bad day night film").stdout == run_python(output, "good bad day").stdout
    assert "longer than 3 tokens" in (output / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("post", "advice"), [((), "when you read or pool"), ("mean-pool", "nothing left to pool")])
def test_the_readme_asks_for_pooling_only_where_an_output_has_tokens(tmp_path, post, advice):
    model, _ = text_model(tmp_path)
    text = """g (int64[1, 8] input_ids, int64[1, 8] attention_mask) => (float[1, 8, 4] last_hidden_state) {
        last_hidden_state = Gather(table, input_ids)
    }"""
    write_model(model, text, table=np.ones((64, 4), "f"))
    assert advice in (compiled(model, post=post) / "README.md").read_text(encoding="utf-8")


WAVEFORM = {"feature_extractor_type": "Wav2Vec2FeatureExtractor", "sampling_rate": 16000, "do_normalize": True}
LOG_MEL = {"feature_extractor_type": "WhisperFeatureExtractor", "sampling_rate": 16000, "feature_size": 80}


def linear_model(folder, shape, mask=""):
    text = f"g (float{shape} x{mask}) => (float[1, 4] embedding) {{ f = Flatten(x)  embedding = MatMul(f, w) }}"
    weights = np.random.default_rng(0).normal(size=(np.prod(shape), 4)).astype("f")
    return write_model(folder / "model" / "model.onnx", text, w=weights)


@pytest.mark.parametrize(
    ("config", "shape", "mask", "words"),
    [
        (WAVEFORM, [1, 800], "", "variance"),
        (WAVEFORM, [1, 4000], ", int64[1, 4000] attention_mask", "mask"),
        (WAVEFORM, [1, 4000], ", int64[1] lengths", "lengths"),
        (LOG_MEL, [1, 80, 20], "", "log-mel"),
    ],
)
def test_a_recording_is_fed_alike_and_every_text_names_the_rate(tmp_path, config, shape, mask, words):
    model = linear_model(tmp_path, shape, mask)
    write_json(model.with_name("preprocessor_config.json"), config)
    soundfile.write(recording := tmp_path / "a.wav", np.random.default_rng(0).normal(0.1, 0.1, (4410, 2)), 44100)
    output = compiled(model)
    assert_alike(output, file=recording)
    for name in ("README.md", "usage/main.cpp", "usage/Program.cs"):
        text = (output / name).read_text(encoding="utf-8")
        assert "16000 Hz" in text and words in text
    recording.write_text("no recording")
    failed = run_python(output, recording, check=False)
    assert (failed.returncode, "a.wav" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)


def test_the_program_takes_the_first_sample_of_an_archive_and_names_any_other_file(tmp_path):
    output = compiled(linear_model(tmp_path, [1, 2, 3]))
    many = np.random.default_rng(0).normal(size=(5, 2, 3))
    np.savez(archive := tmp_path / "a.npz", x=many)
    assert_alike(output, file=archive)
    from_arrays = runpy.run_path(str(output / "usage/run.py"))["from_arrays"]
    for array in (many[:, None], many[0]):
        np.savez(archive, x=array)
        assert np.array_equal(from_arrays(archive)[1]["x"], many[:1].astype("f"))
    for array in (many[:0], many[:, 0]):
        np.savez(archive, x=array)
        with pytest.raises(SystemExit, match="names and shapes"):
            from_arrays(archive)
    archive.write_text("no archive")
    with pytest.raises(SystemExit, match=r"Cannot use .*a\.npz"):
        from_arrays(archive)
