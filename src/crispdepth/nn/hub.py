"""Files from the Hugging Face hub. The network is used only for what is not cached."""

from collections.abc import Sequence
from pathlib import Path

from crispdepth.errors import CrispdepthError


def find_file(model: str, choices: Sequence[str], hint: str) -> Path | None:
    """The first of `choices` that a folder or a hub model has. `hint` says how to fetch it."""
    if Path(model).is_dir():
        return next((Path(model, name) for name in choices if Path(model, name).is_file()), None)
    import huggingface_hub as hub
    from huggingface_hub.utils import logging

    verbosity = logging.get_verbosity()
    try:
        logging.set_verbosity_error()  # else each retry prints a line
        cached = [hub.try_to_load_from_cache(model, name) for name in choices]
        for path in cached:
            if isinstance(path, str):
                return Path(path)
        for name in (name for name, known in zip(choices, cached, strict=True) if known is None):
            try:
                return Path(hub.hf_hub_download(model, name))
            except hub.errors.RemoteEntryNotFoundError:
                continue
        return None
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise CrispdepthError(
            f"{model} is not cached and could not be fetched ({type(error).__name__}); {hint}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
