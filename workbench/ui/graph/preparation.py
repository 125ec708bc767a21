"""What must happen before QApplication exists, so that Qt WebEngine can be loaded later."""

from PySide6.QtCore import QCoreApplication, Qt


def prepare_for_web_engine() -> None:
    """The scheme itself can wait for the first profile (see `profile.py`), which spares start-up the import."""
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)
    QCoreApplication.setAttribute(Qt.ApplicationAttribute.AA_DontCreateNativeWidgetSiblings)  # see `stage.py`
