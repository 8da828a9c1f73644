"""Becoming the user whose files a process handles."""

from __future__ import annotations

import errno
import os
import pwd

from kuntur.durable import sync_folder
from kuntur.jobs.codes import HoldCode
from kuntur.transfer.errors import TransferError, file_error


def become(owner: str, folder: str) -> None:
    """Enter the user's part of the spool and, if this is root, take the user's ids for good."""
    try:
        account = pwd.getpwnam(owner) if os.getuid() == 0 else None
    except KeyError:
        cause = f"the access point has no account named {owner}"
        raise TransferError(cause, errno.EPERM, hold_code=HoldCode.UNKNOWN_USER) from None
    try:
        if not os.path.isdir(folder):
            os.mkdir(folder, 0o700)
            sync_folder(os.path.dirname(folder))
        os.chdir(folder)
        if account is not None:
            if os.stat(".").st_uid != account.pw_uid:
                _hand_over(account.pw_uid, account.pw_gid)
            os.initgroups(owner, account.pw_gid)
            os.setgid(account.pw_gid)
            os.setuid(account.pw_uid)
    except OSError as error:
        raise file_error(f"work in the spool as {owner}", error) from error


def _hand_over(user: int, group: int) -> None:
    """The folder is new, or root has copied the spool. The top comes last, so a cut run is repeated."""
    if os.stat(".").st_uid == 0:
        for _, _, names, descriptor in os.fwalk(".", topdown=False):
            for name in names:
                os.chown(name, user, group, dir_fd=descriptor, follow_symlinks=False)
            os.fchown(descriptor, user, group)
    os.chown(".", user, group)
