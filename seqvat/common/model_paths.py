"""Where a model is: in a run's folder, an export, or on the hub as `hf://OWNER/NAME[@REVISION]`. No torch."""

import re
from pathlib import Path

from seqvat.common.errors import SeqvatError, needs_extra

ARCHIVE_NAME = "model.tar.gz"
METRICS_NAME = "metrics.json"
HISTORY_NAME = "metrics.jsonl"
HELD_OUT_NAME = "held_out.jsonl"
DESCRIPTION, NETWORK, TRANSITIONS = "tagger.json", "model.onnx", "transitions.npy"
HEAD_TRANSITIONS, HEAD_WEIGHTS = "transitions_of_head_{}.npy", "weights_of_head_{}.npz"
CARD_NAME = "README.md"
MARKER = ".seqvat"
"""The subfolder that says that seqvat made a folder, and holds its lock."""

_ADDRESS = re.compile(r"hf:[/\\]+(.*)")  # `Path` leaves one slash of the two
_MODEL = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>\S+?))?/?")


def is_export(model: str | Path) -> bool:
    return Path(model, DESCRIPTION).is_file()


def archive_path(model: str | Path) -> Path:
    """Return the archive of `model`, which is that file or the folder of the run that wrote it."""
    return Path(model, ARCHIVE_NAME) if Path(model).is_dir() else Path(model)


def is_finished(run: Path) -> bool:
    """Return whether a run has finished. It removes its metrics when it starts, and writes them last."""
    return (run / METRICS_NAME).exists()


def is_on_hub(model: str | Path) -> bool:
    return bool(_ADDRESS.fullmatch(str(model)))


def download_archive(model: str | Path) -> Path:
    """Return the model's archive in the hub's local cache, which also serves when there is no network."""
    with needs_extra("hub"):
        from huggingface_hub import errors, hf_hub_download

    name = _ADDRESS.sub(r"\1", str(model)).replace("\\", "/")
    parts = _MODEL.fullmatch(name)
    if not parts:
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
