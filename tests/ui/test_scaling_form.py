"""The window asks how a model without a config takes its pixels."""

from tests.samples.support import write_picture
from tests.stages.handoff.test_feeding import picture_model


def test_photos_for_a_model_without_a_config_bring_the_question(user, tmp_path):
    write_picture(tmp_path / "photos" / "a.png", "red")
    user.drop(picture_model(tmp_path, False, 3, 6))
    field = user.view.panel.samples
    assert not field.scaling.isVisible()
    user.drop(tmp_path / "photos", onto=field)
    user.wait(field.scaling.isVisible)
    assert "Nothing says how to scale" in field.found.text()

    controls = field.scaling.controls
    controls["preset"].setCurrentText("Caffe")
    user.wait(lambda: field.found.text() == "1 picture.")
    data = user.window.workspace.current.request.data
    assert (data.scaling().mean, data.pixel_order) == ((103.939, 116.779, 123.68), "bgr")

    user.qtbot.keyClicks(controls["pixel_std"], "x")
    user.wait(lambda: "cannot be '1x'" in field.found.text())
    assert field.scaling.isVisible()
    assert controls["preset"].currentIndex() == -1
