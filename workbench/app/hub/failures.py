"""Say why the hub did not give what was asked for."""

import contextlib
from collections.abc import Iterator

import httpx2
from huggingface_hub import constants, errors

from workbench.base.errors import WorkbenchError

_LOG_IN = "set HF_TOKEN to a token of yours, or log in with: hf auth login"


@contextlib.contextmanager
def explaining_failures(repository: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError as error:
        raise WorkbenchError(
            f"{repository} is gated: its owner decides who may download it.",
            f"Accept its terms at {constants.ENDPOINT}/{repository}, then {_LOG_IN}",
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise WorkbenchError(
            f"Hugging Face has no model called {repository}, or it is private.",
            f"Check the spelling of OWNER/NAME. For a private model, {_LOG_IN}",
        ) from error
    except errors.RevisionNotFoundError as error:
        raise WorkbenchError(
            f"{repository} has no such branch, tag or commit.", "Check the revision, or leave it out."
        ) from error
    except errors.HfHubHTTPError as error:
        raise _refusal(repository, error.response.status_code) from error
    except errors.OfflineModeIsEnabled as error:
        raise WorkbenchError("Downloads are turned off by HF_HUB_OFFLINE.", "Unset that variable.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, errors.FileMetadataError) as error:
        raise WorkbenchError(
            f"Cannot reach {constants.ENDPOINT}: {str(error).rstrip('.') or type(error).__name__}.",
            "Check the network, and HTTPS_PROXY if it has a proxy. A download continues where it stopped.",
        ) from error


def _refusal(repository: str, status: int) -> WorkbenchError:
    if status == 401:
        return WorkbenchError("Hugging Face did not accept your token.", f"Unset it, {_LOG_IN}")
    if status in (403, 404):
        return WorkbenchError(
            f"{constants.ENDPOINT} does not give out {repository} (HTTP {status}).",
            "Check the id, your token's permissions, and what your proxy or mirror allows.",
        )
    cause = "limits how often it is asked" if status == 429 else "has a fault"
    return WorkbenchError(f"{constants.ENDPOINT} {cause} (HTTP {status}).", "Try again in a few minutes.")
