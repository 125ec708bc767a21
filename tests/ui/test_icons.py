"""Every icon draws, in the theme's colours."""

from importlib import resources

from workbench.ui.icons import IconButton
from workbench.ui.theme import apply_theme


def ink(button):
    """The lightness of the icon's solid pixels."""
    image = button.icon().pixmap(64, 64).toImage()
    pixels = (image.pixelColor(x, y) for x in range(image.width()) for y in range(image.height()))
    return [pixel.lightness() for pixel in pixels if pixel.alpha() > 200]


def test_every_icon_draws_and_follows_the_theme(qapp, qtbot):
    names = {file.name.removesuffix(".svg") for file in (resources.files("workbench.resources") / "icons").iterdir()}
    palette, sheet = qapp.palette(), qapp.styleSheet()
    try:
        apply_theme(qapp, dark=False)
        buttons = [IconButton("", name) for name in names - {"workbench"}]
        for button in buttons:
            qtbot.addWidget(button)
            button.ensurePolished()
        assert all(max(ink(button)) < 128 for button in buttons)
        apply_theme(qapp, dark=True)
        qapp.processEvents()
        assert all(min(ink(button)) > 128 for button in buttons)
    finally:
        qapp.setPalette(palette)
        qapp.setStyleSheet(sheet)
