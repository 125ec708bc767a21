import zipfile

import numpy as np
import pytest

from tests.support import write_model
from workbench.base.errors import WorkbenchError
from workbench.graph.model.loading import load_model
from workbench.stages.verify.inputs import make_inputs

ENCODER = """
g (int64[2, 50] ids, int64[2, 50] attention_mask, int64[2, 50] position_ids, int64[2, 50] token_type_ids)
  => (float[100, 4] y) {
    shape = Constant<value_ints = [100]>()
    flat = Reshape(ids, shape)
    y = Gather(table, flat)
}"""


@pytest.fixture
def encoder(tmp_path):
    return load_model(write_model(tmp_path / "m.onnx", ENCODER, table=np.ones((11, 4), np.float32)))


def test_generated_inputs_are_plausible_and_seeded(encoder):
    feeds, notes = make_inputs(encoder, None)
    assert set(feeds["ids"].ravel()) == set(range(11))
    assert (feeds["attention_mask"] == 1).all()
    assert (feeds["position_ids"] == np.arange(50)).all()
    assert not feeds["token_type_ids"].any()
    assert all(array.shape == (2, 50) and array.dtype == np.int64 for array in feeds.values())
    assert (make_inputs(encoder, None)[0]["ids"] == feeds["ids"]).all()
    assert not notes


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("dtype", ["int64", "int32", ">i8", "float64"])
def test_a_file_gives_its_values_however_numpy_saved_them(encoder, tmp_path, save, dtype):
    ids = np.arange(100).reshape(2, 50) % 7
    save(path := tmp_path / "mes entrées.npz", ids=np.asfortranarray(ids.astype(dtype)), labels=np.zeros(2))
    feeds, notes = make_inputs(encoder, path)
    assert feeds["ids"].dtype == np.int64
    assert (feeds["ids"] == ids).all()
    assert "lacks attention_mask" in notes[0]
    assert "also holds labels" in notes[1]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"arr_0": np.zeros((2, 50))}, "none of the model's inputs; it holds arr_0"),
        ({"ids": np.zeros((2, 12), int)}, "2 × 12, not 2 × 50"),
        ({"ids": np.full((2, 50), 0.5)}, "values that int64 cannot hold"),
        ({"ids": np.full((2, 50), np.nan)}, "values that int64 cannot hold"),
        ({"ids": np.full((2, 50), "a")}, "values that int64 cannot hold"),
        ({"ids": np.array([{}], object)}, "not an .npz file of plain arrays"),
    ],
)
def test_unsuitable_arrays_are_named(encoder, tmp_path, arrays, words):
    np.savez(path := tmp_path / "in.npz", **arrays)
    with pytest.raises(WorkbenchError, match=words):
        make_inputs(encoder, path)


def test_files_that_are_no_npz_are_refused(encoder, tmp_path):
    np.save(tmp_path / "one.npy", np.zeros(3))
    np.savez_compressed(tmp_path / "good.npz", ids=np.arange(5000))
    good = (tmp_path / "good.npz").read_bytes()
    (tmp_path / "cut.npz").write_bytes(good[:-40])
    (tmp_path / "damaged.npz").write_bytes(good[:60] + b"\xff" * 200 + good[260:])
    (tmp_path / "empty.npz").touch()
    with zipfile.ZipFile(tmp_path / "other.npz", "w") as archive:
        archive.writestr("ids", "1 2 3")
    for name in ("one.npy", "cut.npz", "damaged.npz", "empty.npz", "other.npz", "absent.npz"):
        with pytest.raises(WorkbenchError, match=name):
            make_inputs(encoder, tmp_path / name)


def test_text_cannot_be_made_up(tmp_path):
    model = load_model(write_model(tmp_path / "m.onnx", "g (string[1] text) => (string[1] y) { y = Identity(text) }"))
    with pytest.raises(WorkbenchError, match="--inputs"):
        make_inputs(model, None)
