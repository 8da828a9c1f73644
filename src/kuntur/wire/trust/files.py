"""Files that hold secrets. Commands import this, so it stays light."""

from __future__ import annotations

import os

from kuntur.durable import sync_folder
from kuntur.errors import KunturError
from kuntur.privileged import privileged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.config import Config


def keys_folder(config: Config) -> str:
    return os.path.join(config.require("SPOOL"), "keys")


@privileged("read")
def read_secret(path: str) -> bytes | None:
    """None if there is no such file."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_mode & 0o077:
                raise KunturError(
                    "this file holds a secret, and other users have access to it",
                    file=path,
                    remedy=f"If nobody else has read it: chmod 600 {path}",
                )
            return file.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise KunturError(f"cannot read it: {error.strerror}", file=path) from error


@privileged("write")
def write_secret(path: str, data: bytes, *, replace: bool = True) -> None:
    """Whole or not at all, and durably. Without `replace`, a file that is already there wins."""
    folder = os.path.dirname(os.path.abspath(path))
    draft = os.path.join(folder, f".{os.urandom(6).hex()}")
    try:
        make_private_folder(folder)
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if replace:
                os.replace(draft, path)
            else:
                os.link(draft, path)
        except FileExistsError:
            pass
        finally:
            if os.path.lexists(draft):
                os.unlink(draft)
        sync_folder(folder)
    except OSError as error:
        raise KunturError(f"cannot write it: {error.strerror}", file=path) from error


def make_private_folder(folder: str) -> None:
    parent = os.path.dirname(folder)
    if os.path.basename(parent) == "keys":
        os.makedirs(parent, 0o700, exist_ok=True)
    os.makedirs(folder, 0o700, exist_ok=True)
