"""The preview of an image step, on a picture whose right answer is plain."""

import numpy as np
import pytest
from PIL import Image

from tests.graph.steps.models import model_at
from workbench.app.preview.picture import preview_step
from workbench.base.errors import WorkbenchError
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.stages.context import open_context

RED, GREEN, BLUE, GREY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (114, 114, 114)
PLANES = "g (float[n, 3, 16, 16] x) => (float[n, 3, 16, 16] y) { y = Neg(x) }"
LAST = "g (float16[2, 16, 16, 3] x, float[1] other) => (float16[2, 16, 16, 3] y) { y = Neg(x) }"
MASKED = "g (float[1, 3, 16, 16] x, int64[1, 16, 16] pixel_mask) => (float[1, 3, 16, 16] y) { y = Neg(x) }"
MONO = "g (float[1, 1, 16, 16] x) => (float[1, 1, 16, 16] y) { y = Neg(x) }"


@pytest.fixture(scope="module")
def context():
    with open_context() as context:
        yield context


@pytest.fixture
def preview(context, tmp_path):
    """Of a wide picture: a green square between a red and a blue half square."""
    picture = Image.new("RGB", (64, 32), GREEN)
    picture.paste(RED, (0, 0, 16, 32))
    picture.paste(BLUE, (48, 0, 64, 32))
    picture.save(tmp_path / "wide.png")

    def preview(graph, values, dims=None, file="wide.png"):
        edits = Edits(dims or {}, steps=(Step("pre", f"image:filter=nearest,{values}"),))
        return preview_step(context, str(model_at(tmp_path, 17, graph)), edits, tmp_path / file)

    return preview


@pytest.mark.parametrize(
    ("graph", "values", "top", "left", "right"),
    [
        (PLANES, "fit=crop", GREEN, GREEN, GREEN),
        (PLANES, "fit=stretch,order=bgra,mean=0.1/0.2/0.3,std=0.5/0.6/0.7", GREEN, RED, BLUE),
        (LAST, "fit=letterbox,model-order=bgr", GREY, RED, BLUE),
        (MASKED, "fit=letterbox", GREY, RED, BLUE),
        (MONO, "fit=crop", *[(150, 150, 150)] * 3),
    ],
)
def test_it_shows_what_the_model_gets_in_its_true_colours(preview, graph, values, top, left, right):
    found = preview(graph, f"camera=0x0,{values}")
    assert (found.before.size, found.after.size, found.is_camera_open) == ((64, 32), (16, 16), True)
    np.testing.assert_allclose(
        [found.after.getpixel(at) for at in ((8, 0), (1, 8), (14, 8))], [top, left, right], atol=1
    )


def test_the_picture_is_cut_to_a_camera_that_has_a_size_and_the_scale_may_be_a_fraction(preview):
    found = preview(PLANES, "camera=0x0,fit=stretch,scale=1/127.5,mean=1", {"height": 20, "width": 10})
    assert (found.before.size, found.is_camera_open) == ((10, 20), False)
    assert (found.lowest, found.highest) == pytest.approx((-1, 1))


@pytest.mark.parametrize(
    ("values", "file", "words"),
    [
        ("fit=crop", "gone.png", "Cannot read gone.png"),
        ("camera=16000x16000", "wide.png", "too large to preview"),
        ("scale=1/0", "wide.png", "scale cannot be '1/0'"),
        ("scale=1/2/3", "wide.png", "scale cannot be"),
    ],
)
def test_what_cannot_be_previewed_says_why(preview, values, file, words):
    with pytest.raises(WorkbenchError, match=words):
        preview(PLANES, values, file=file)
