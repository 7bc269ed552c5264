"""Models on the Hugging Face hub, named as `hf://OWNER/NAME` or `hf://OWNER/NAME@REVISION`."""

import re
from pathlib import Path

from seqvat.common.errors import SeqvatError
from seqvat.common.run_files import ARCHIVE_NAME

_ADDRESS = re.compile(r"hf:[/\\]+(.*)")  # `Path` leaves one slash of the two
_MODEL = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>\S+?))?/?")


def is_on_hub(model: str | Path) -> bool:
    return bool(_ADDRESS.fullmatch(str(model)))


def download_archive(model: str | Path) -> Path:
    """The model's archive in the hub's local cache, which also serves when there is no network."""
    from huggingface_hub import errors, hf_hub_download

    name = _ADDRESS.sub(r"\1", str(model)).replace("\\", "/")
    if not (parts := _MODEL.fullmatch(name)):
        raise SeqvatError(f"{model}: name a model on the hub as hf://OWNER/NAME, or hf://OWNER/NAME@REVISION")
    try:
        return Path(hf_hub_download(parts["repository"], ARCHIVE_NAME, revision=parts["revision"]))
    except errors.RepositoryNotFoundError:
        problem = "no such model on the hub. If it is private or gated, log in with `hf auth login`, or set HF_TOKEN"
    except errors.RevisionNotFoundError:
        problem = "it has no such branch, tag or commit"
    except errors.LocalEntryNotFoundError as error:
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        answer = f"the hub answers {status}" if status else "the hub cannot be reached"
        advice = ". Check that your token may read it" if status in (401, 403) else ""
        problem = f"{answer}, and this model is not in the local cache{advice}"
    except errors.EntryNotFoundError:
        problem = f"not a seqvat model: it has no {ARCHIVE_NAME}"
    except Exception as error:  # the hub client, its HTTP library and the disk each have their own
        problem = f"cannot download it: {str(error).strip().partition(chr(10))[0] or type(error).__name__}"
    raise SeqvatError(f"hf://{name}: {problem}")
