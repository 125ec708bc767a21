"""A description's headline facts as text, for the terminal and the window."""

from workbench.base.files import format_bytes
from workbench.graph.model.description import CacheInfo, Description


def facts(description: Description) -> list[tuple[str, str]]:
    files = ", ".join(f"{file.name} ({format_bytes(file.bytes)})" for file in description.weight_files)
    rows = [
        ("Nodes", f"{description.nodes:,}"),
        ("Precision", description.precision),
        ("Weights", f"{format_bytes(description.weight_bytes)}, in {files or 'the model file'}"),
        ("Opsets", ", ".join(f"{domain} {version}" for domain, version in description.opsets.items())),
    ]
    if description.variant:
        rows.insert(0, ("Variant", f"{description.variant.name}, of the component {description.variant.component}"))
    if description.producer:
        rows.append(("Made by", description.producer))
    if description.cache:
        rows.append(("KV cache", cache_text(description.cache)))
    if built := description.compiled:
        made_with = f"{built.provider}, SDK {built.sdk}" if built.sdk else built.provider
        rows.append(("Compiled for", f"{built.chip or 'a chip that it does not name'}, with {made_with}"))
        if built.unloadable:
            rows.append(("Does not load here", built.unloadable))
    return rows


def cache_text(cache: CacheInfo) -> str:
    size = f", {format_bytes(cache.bytes_per_token)} per token" if cache.bytes_per_token else ""
    return f"{len(cache.inputs)} inputs and {len(cache.outputs)} outputs{size}"
