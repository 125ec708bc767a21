import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from PIL import Image

from tests.samples.support import interface, read, tone, write_json, write_labels, write_picture
from workbench.base.errors import WorkbenchError
from workbench.samples.audio import read_audio
from workbench.samples.sample_set import open_samples
from workbench.samples.waveforms import resample

RAW = {"pixels": ("uint8", 1, "height", "width", 3)}
WHISPER = {"sampling_rate": 16000, "feature_extractor_type": "WhisperFeatureExtractor", "feature_size": 80}


def configured(folder, config, inputs):
    write_json(folder / "model" / "preprocessor_config.json", config)
    return interface(folder / "model", inputs)


def test_a_picture_is_resized_cropped_and_normalised(tmp_path):
    pixels = np.zeros((16, 48, 3), np.uint8)
    pixels[:, 16:32] = (255, 51, 0)
    Image.fromarray(pixels).save(tmp_path / "wide.png")
    config = {"size": {"shortest_edge": 8}, "crop_size": 4, "image_mean": [0.5, 0.2, 0], "image_std": [0.5, 1, 1]}
    [sample], _ = read(tmp_path / "wide.png", configured(tmp_path, config, {"x": ("float32", 1, 3, 4, 4)}))
    assert sample.feeds["x"] == pytest.approx(np.broadcast_to(np.reshape([1, 0, 0], (3, 1, 1)), (1, 3, 4, 4)))


def test_rotation_grey_and_alpha_are_honoured(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8)).save(tmp_path / "a.png", exif=exif)
    Image.new("L", (1, 1), 77).save(tmp_path / "b.png")
    Image.fromarray(np.array([[77 * 257]], np.uint16)).save(tmp_path / "c.png")
    Image.new("RGBA", (1, 1), (9, 9, 9, 0)).save(tmp_path / "D.PNG")
    samples, _ = read(tmp_path, interface(None, RAW))
    grey = [[[77] * 3]]
    expected = [[[[255, 0, 0]], [[0, 0, 255]]], grey, grey, [[[255] * 3]]]
    assert [sample.feeds["pixels"][0].tolist() for sample in samples] == expected


def test_raw_pixels_fill_the_camera_in_its_order(tmp_path):
    write_picture(tmp_path / "a.png", (10, 20, 30), (9, 30))
    [sample], _ = read(tmp_path, interface(None, {"x": ("uint8", 1, 4, 6, 4)}), pixel_order="bgra")
    assert np.array_equal(sample.feeds["x"], np.broadcast_to([30, 20, 10, 255], (1, 4, 6, 4)))


def test_labels_come_from_names_and_unreadable_files_are_named(tmp_path):
    write_labels(tmp_path, "tabby cat, tabby", "dog", "bird")
    for name in ("001_dog.png", "002_beach.png", "bird/x.png", "bird/y.png", "tabby_cat/z.png", ".hidden.png"):
        write_picture(tmp_path / "photos" / name, "red")
    (tmp_path / "photos" / "broken.jpg").write_bytes(b"\xff\xd8\xff no")
    (tmp_path / "photos" / "phone.heic").touch()
    samples, notes = read(tmp_path / "photos", interface(tmp_path, RAW))
    expected = {"001_dog.png": 1, "002_beach.png": None, "bird/x.png": 2, "bird/y.png": 2, "tabby_cat/z.png": 0}
    assert {each.name: each.label for each in samples} == expected
    assert "Skipped broken.jpg" in notes and "phone.heic" in notes
    with pytest.raises(WorkbenchError, match=r"No sample.*broken\.jpg"):
        read(tmp_path / "photos" / "broken.jpg", interface(tmp_path, RAW))


def test_missing_preprocessing_names_the_option(tmp_path):
    write_picture(tmp_path / "a.png", "red")
    soundfile.write(tmp_path / "a.wav", tone(440, 8000), 8000)
    for shape in ((1, 3, 8, 8), (1, 800)):
        with pytest.raises(WorkbenchError, match=r"Nothing says.*--preprocessor"):
            read(tmp_path, interface(None, {"x": ("float32", *shape)}))


@pytest.mark.parametrize(("name", "rate"), [("a.wav", 44100), ("a.flac", 8000), ("a.mp3", 48000)])
def test_a_recording_is_mixed_down_and_resampled(tmp_path, name, rate):
    soundfile.write(tmp_path / name, np.stack([tone(440, rate) * 1.5, tone(440, rate) * 0.5], axis=1), rate)
    waveform, was_cut = read_audio(tmp_path / name, 16000, 3000)
    assert (len(waveform), was_cut) == (3000, True)
    assert np.abs(waveform - tone(440, 16000)[:3000])[500:].max() < (0.03 if "mp3" in name else 0.001)


def test_resampling_leaves_out_what_the_new_rate_cannot_hold():
    assert np.abs(resample(tone(9000, 44100), 44100, 16000)[200:-200]).max() < 1e-3


def test_a_waveform_is_normalised_over_its_sound_and_padded(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(440, 16000) + 0.2, 16000)
    inputs = {"input_values": ("float32", 1, 5000), "attention_mask": ("int64", 1, 5000)}
    [sample], _ = read(tmp_path / "a.wav", configured(tmp_path, {"sampling_rate": 16000, "do_normalize": True}, inputs))
    sound, padding = np.split(sample.feeds["input_values"][0], [4000])
    assert (sound.mean(), sound.std(), np.abs(padding).max()) == pytest.approx((0, 1, 0), abs=1e-4)
    assert sample.feeds["attention_mask"].sum() == 4000


@pytest.mark.parametrize("shape", [(), (2,), (2, 1)])
@pytest.mark.parametrize(("size", "length"), [(5000, 4000), (3000, 3000)])
def test_a_length_input_gets_what_is_no_padding(tmp_path, shape, size, length):
    soundfile.write(tmp_path / "a.wav", tone(440, 16000), 16000)
    inputs = {"waveforms_lens": ("int64", *shape), "waveforms": ("float32", 2, size)}
    [sample], _ = read(tmp_path / "a.wav", configured(tmp_path, {"sampling_rate": 16000}, inputs))
    np.testing.assert_array_equal(sample.feeds["waveforms_lens"], np.full(shape, length, np.int64), strict=True)


def test_a_setting_beside_the_sound_is_named_with_the_step_that_fixes_it(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(440, 16000), 16000)
    inputs = {"audio": ("float32", 1, 5000), "fmin": ("float32",), "wav_lens": ("float32", 1)}
    with pytest.raises(WorkbenchError, match="fmin, wav_lens") as caught:
        read(tmp_path / "a.wav", configured(tmp_path, {"sampling_rate": 16000}, inputs))
    assert "--pre drop:on=fmin,value=NUMBER --pre drop:on=wav_lens,value=NUMBER" in caught.value.advice


def test_the_sampling_rate_may_come_from_the_models_metadata(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(440, 16000), 16000)
    model = replace(interface(None, {"audio": ("float32", 1, "samples")}), metadata={"sample_rate": "8000"})
    [sample], _ = read(tmp_path / "a.wav", model)
    assert sample.feeds["audio"].shape == (1, 2000)
    with pytest.raises(WorkbenchError, match="sampling rate"):  # a vocoder states the rate of its output
        read(tmp_path / "a.wav", replace(interface(None, {"mel": ("float32", 80, "frames")}), metadata=model.metadata))


def test_a_bfloat16_input_gets_pictures_and_recordings_as_float32(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(440, 16000), 16000)
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    config = {"sampling_rate": 16000, "size": 4, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    for name, shape in (("a.wav", (1, 100)), ("a.png", (1, 3, 4, 4))):
        [sample], _ = read(tmp_path / name, configured(tmp_path, config, {"x": ("bfloat16", *shape)}))
        assert sample.feeds["x"].dtype == np.float32


def test_log_mel_features_peak_in_the_tones_band(tmp_path):
    soundfile.write(tmp_path / "a.wav", tone(1000, 16000), 16000)
    [sample], _ = read(tmp_path / "a.wav", configured(tmp_path, WHISPER, {"input_features": ("float32", 1, 80, 50)}))
    features = sample.feeds["input_features"][0]
    # 1 kHz is 15 of the 45.25 mels that the 81 steps span, and silence lies 8 decades, or 2, below the peak.
    assert features[:, 10].argmax() == round(15 / 45.25 * 81) - 1
    assert features[:, 40] == pytest.approx(features.max() - 2, abs=1e-6)


ARRAYS = {"x": ("float32", 1, 2, 3), "rate": ("int64",)}
MANY = np.arange(24.0).reshape(4, 2, 3)


@pytest.mark.parametrize("array", [MANY, MANY[:, None], np.asfortranarray(MANY), MANY.astype(">i2")])
def test_an_archive_holds_many_samples_along_its_first_axis(tmp_path, array):
    np.savez_compressed(tmp_path / "s.npz", x=array, rate=16000, labels=[2, 0, 1, 1])
    samples = list(open_samples(tmp_path / "s.npz", interface(None, ARRAYS)).spread(2))
    assert [(each.name, each.label, each.feeds["rate"]) for each in samples] == [
        ("s.npz[1]", 0, 16000),
        ("s.npz[2]", 1, 16000),
    ]
    assert np.array_equal(samples[1].feeds["x"], MANY[2:3]) and samples[1].feeds["x"].dtype == "float32"


def test_a_folder_of_archives_goes_on_past_a_bad_one(tmp_path):
    np.savez(tmp_path / "a.npz", x=MANY[0], rate=1)
    np.savez(tmp_path / "b.npz", x=np.ones((1, 9)), rate=1)
    (tmp_path / "c.npz").write_text("no")
    np.savez(tmp_path / "d.npz", x=MANY[:2], rate=1)
    samples, notes = read(tmp_path, interface(None, ARRAYS))
    assert [each.name for each in samples] == ["a.npz", "d.npz[0]", "d.npz[1]"]
    assert "Skipped b.npz: The given x has the shape 1 × 9" in notes and "Skipped c.npz" in notes
    with pytest.raises(WorkbenchError, match=r"a\.npz lacks y"):
        read(tmp_path / "a.npz", interface(None, {"y": ("float32", 1)}))


def test_an_archive_is_not_held_in_memory(tmp_path):
    np.savez(tmp_path / "s.npz", x=np.ones((200, 10_000), np.float32))
    tracemalloc.start()
    try:
        samples = open_samples(tmp_path / "s.npz", interface(None, {"x": ("float32", 1, 10_000)}))
        assert sum(each.feeds["x"].sum() for each in samples) == 2_000_000
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()
