"""The README and the sample programs of one compiled model."""

from collections.abc import Sequence
from pathlib import Path

from workbench.stages.handoff.contents import Contents
from workbench.stages.handoff.csharp import csharp_texts, tokenizer_kind
from workbench.stages.handoff.folder import LOADERS, PROGRAMS, README
from workbench.stages.handoff.loading import Loading
from workbench.stages.handoff.manifest import read_manifest
from workbench.stages.handoff.templates import render, static_text


def handoff_texts(model: Contents, folder: Path) -> dict[str, str]:
    """By their names in the output, which is `folder`."""
    loading = model.loading
    packages = pip_packages(loading)
    if model.text:
        packages.append('"tokenizers>=1"')
    if model.image:
        packages.append("pillow")
    if model.audio:
        packages.append("soundfile")
    csharp_text = bool(model.text and tokenizer_kind(folder))
    values = {"model": model, "loading": loading, "packages": packages, "package": read_manifest(folder)}
    texts = {
        name: render(f"{Path(name).name}.jinja", csharp_text=csharp_text, **values)
        for name in (README, *PROGRAMS.values())
    }
    return texts | loader_texts() | csharp_texts(loading, text=csharp_text, pictures=bool(model.image))


def loader_texts() -> dict[str, str]:
    return {name: static_text(name) for name in LOADERS}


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


def usage_lines(loading: Loading, paths: Sequence[str]) -> str:
    """Python that defines `session`, with file slots. `paths` names the model, or one for each chip, newest first."""
    return render("usage.py.jinja", loading=loading, paths=loading.with_fitted(paths))


def package_usage(components: Sequence[str]) -> str:
    """Python that opens a package through its loader, with file slots."""
    return render("package_usage.py.jinja", components=components)
