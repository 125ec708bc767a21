"""What a job costs after one that differs from it in one thing."""

from collections.abc import Iterator

from benchmark.measuring import HEADER, Setting, ratio_row, time_alone
from benchmark.real_models import real_model
from workbench import clear_cache

_CHANGES = {
    "another `htp_performance_mode`": ("--option=htp_performance_mode=power_saver", 0.2),
    "`softmax` added": ("--post=softmax", 0.6),
}
_RUNS = 3


def measure(setting: Setting) -> Iterator[str]:
    assert setting.data, "This section needs --data."
    photos = setting.data / "photos" / "calibration"
    job = real_model(setting.models, "resnet/model.onnx"), "--quantize=w8a16", "--samples", photos
    first, later = [], {title: list[float]() for title in _CHANGES}
    for _ in range(min(setting.runs, _RUNS)):
        clear_cache()
        first.append(time_alone(setting.compile(*job, force=False)))
        for title, (flag, _) in _CHANGES.items():
            later[title].append(time_alone(setting.compile(*job, flag, force=False)))
    yield HEADER
    for title, (_, target) in _CHANGES.items():
        yield ratio_row(f"ResNet-50 in w8a16 with {title}, against the first job", later[title], first, "s", target)
