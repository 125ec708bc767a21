"""What a repository on the hub holds."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace

from workbench.app.hub.address import Address
from workbench.app.hub.background import in_background
from workbench.base.errors import WorkbenchError
from workbench.base.files import portable_name

_PARALLEL_REQUESTS = 4


@dataclass(frozen=True)
class RemoteFile:
    path: str
    size: int | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class Repository:
    id: str
    revision: str
    """The commit, so that all files come from one state of the repository."""
    files: dict[str, RemoteFile]
    task: str | None = None
    architecture: str | None = None
    """The class in the transformers library, if the model is one of its kind."""
    has_own_code: bool = False
    model_type: str | None = None


def read_repository(address: Address, cancel: threading.Event | None = None) -> Repository:
    (repository,) = in_background([map(_request_listing, [address])], cancel)
    return repository


def _request_listing(address: Address) -> Repository:
    from huggingface_hub import HfApi, constants

    from workbench.app.hub.failures import explaining_failures

    with explaining_failures(address.repository):
        try:
            info = HfApi().model_info(
                address.repository,
                revision=address.revision,
                files_metadata=True,
                timeout=constants.HF_HUB_ETAG_TIMEOUT,
            )
        except (ValueError, KeyError, TypeError) as error:
            raise _not_the_hub(constants.ENDPOINT) from error
    if not (info.sha and info.sha.isalnum()):
        raise _not_the_hub(constants.ENDPOINT)
    files = {
        each.rfilename: RemoteFile(each.rfilename, each.size, each.lfs.sha256 if each.lfs else None)
        for each in info.siblings or ()
        if is_portable(each.rfilename)
    }
    config = info.config or {}
    architecture = next(iter(config.get("architectures") or ()), None)
    has_own_code, model_type = "auto_map" in config, config.get("model_type")
    return Repository(address.repository, info.sha, files, info.pipeline_tag, architecture, has_own_code, model_type)


def with_sizes(repository: Repository, paths: Iterable[str], cancel: threading.Event | None = None) -> Repository:
    """Some mirrors list files without their sizes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    from workbench.app.hub.failures import explaining_failures

    def measured(path: str) -> RemoteFile:
        url = hf_hub_url(repository.id, path, revision=repository.revision)
        return replace(repository.files[path], size=get_hf_file_metadata(url).size)

    unknown = sorted({path for path in paths if repository.files[path].size is None})
    if not unknown:
        return repository
    shares = [map(measured, unknown[start::_PARALLEL_REQUESTS]) for start in range(_PARALLEL_REQUESTS)]
    with explaining_failures(repository.id):
        return replace(repository, files=repository.files | {file.path: file for file in in_background(shares, cancel)})


def is_portable(path: str) -> bool:
    """Whether the path stays inside a folder, on any system. Of hidden names, only the `.cache` of AMD's models is."""
    *folders, name = path.split("/")
    if folders[-1:] == [".cache"]:
        folders.pop()
    return all(portable_name(part) == part for part in (*folders, name))


def _not_the_hub(endpoint: str) -> WorkbenchError:
    return WorkbenchError(
        f"The answer from {endpoint} is not Hugging Face's.", "Check whether your network wants you to sign in first."
    )
