"""The home folder, and the secrets that are made there."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from triggerer.errors import UsageError


def make_home(home: Path) -> Path:
    try:
        # Root's server runs under another account, which must pass through.
        with suppress(FileExistsError):
            home.mkdir(parents=True)
            home.chmod(0o711 if os.geteuid() == 0 else 0o700)
        if not (home.is_dir() and os.access(home, os.W_OK)):
            raise PermissionError(13, "not a folder that this user can write to")
    except OSError as error:
        raise UsageError(f"cannot use {home}: {error.strerror}; set TRIGGERER_HOME to a folder of your own") from None
    return home


def kept_secret(home: Path, name: str) -> str:
    """The secret in the home folder's file of that name, which is made on first use."""
    path = home / name
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=make_home(home)) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)  # Whole or not at all, and the first of two processes wins.
    return path.read_text("utf-8-sig").strip()
