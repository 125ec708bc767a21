"""The README and the sample programs of one compiled model."""

from collections.abc import Iterable, Sequence

from workbench.stages.handoff.contents import Contents
from workbench.stages.handoff.folder import PROGRAMS, README
from workbench.stages.handoff.loading import Loading
from workbench.stages.handoff.templates import render

CSHARP_PROJECT = "usage/usage.csproj"


def handoff_texts(model: Contents) -> dict[str, str]:
    """By their names in the output."""
    loading = model.loading
    packages = pip_packages(loading)
    if model.text:
        packages.append('"tokenizers>=1"')
    if model.image:
        packages.append("pillow")
    if model.audio:
        packages.append("soundfile")
    texts = {
        name: render(f"{name.rpartition('/')[2]}.jinja", model=model, loading=loading, packages=packages)
        for name in (README, *PROGRAMS.values())
    }
    return texts | {CSHARP_PROJECT: csharp_project(["Microsoft.ML.OnnxRuntime", loading.nuget])}


def pip_packages(loading: Loading) -> list[str]:
    """As words of a command."""
    if loading.origin.kind == "windows_ml":
        return ["numpy", '"windowsml[with-ort]"']
    if loading.provider and loading.origin.kind == "built_in":
        return ["numpy"]  # the standard runtime would overwrite the vendor's
    names = ["onnxruntime"]
    if loading.origin.kind == "package":
        names.append(loading.origin.name.replace("_", "-"))
    return [f'"{name}>={loading.requires[name]}"' if name in loading.requires else name for name in names]


def csharp_project(packages: Iterable[str]) -> str:
    return render("usage.csproj.jinja", packages=filter(None, packages))


def usage_lines(loading: Loading, paths: Sequence[str]) -> str:
    """Python that defines `session`, with file slots. `paths` names the model, or one for each chip, newest first."""
    return render("usage.py.jinja", loading=loading, paths=loading.with_fitted(paths))


def package_usage(components: Sequence[str]) -> str:
    """Python that opens a package through its loader, with file slots."""
    return render("package_usage.py.jinja", components=components)
