"""The shell script that a glidein starts as. It finds Kuntur, and gives way to the pilot."""

from __future__ import annotations

import os
import sys
from shlex import quote

from kuntur.federation.glidein.orders import FAILURE_MARK, Orders

BUNDLE = "bundle.tar.gz"
FOLDER_PREFIX = "kuntur-glidein-"

# The orders come on standard input, since they hold a token and `ps` shows arguments.
_SCRIPT = """#!/bin/sh
began=$(date +%s)
export PATH # HTCondor sets none, and the shell's own default is not passed on
fail() {{ printf '%s%s\\n' {mark} "$(printf '%s' "$* (on $(uname -n))" | tr '\\n' ' ')" >&2; exit 1; }}
work=$(mktemp -d "${{TMPDIR:-/tmp}}/{prefix}XXXXXXXX") || fail "cannot make a folder in ${{TMPDIR:-/tmp}}"
trap 'rm -rf "$work"' EXIT
trap 'exit 1' TERM
{find_python}
said=$("$python" -P -c 'import kuntur.federation.glidein' 2>&1) ||
    fail "$(printf '%s' "$said" | tail -n 1). "{remedy}
exec "$python" -P -m kuntur.federation.glidein "$work" "$began" "$1" <<'ORDERS'
{orders}
ORDERS
"""
_UNPACK = """said=$(tar -xzf "$bundle" --no-same-owner -C "$work" 2>&1) ||
    fail "cannot unpack the bundle: $said"
rm -f "$bundle"
python=$work/kuntur/bin/python"""
_DOWNLOAD = """bundle=$work/{name}
said=$(curl -fsSL --retry 3 --max-time 600 -o "$bundle" -- {url} 2>&1) ||
    fail "cannot fetch the bundle: $said"
"""
_CHECK = """[ "$(sha256sum <"$bundle" | cut -c 1-64)" = {digest} ] || fail "the bundle has another SHA-256"
"""


def start_script(orders: Orders, bundle: str, *, shares_installation: bool = True) -> str:
    """`bundle` is a URL, or a file that arrives as BUNDLE. The script's argument is its job's id."""
    if "://" in bundle:
        url, _, digest = bundle.partition("#sha256=")
        check = _CHECK.format(digest=quote(digest.lower())) if digest else ""
        find_python = _DOWNLOAD.format(name=BUNDLE, url=quote(url)) + check + _UNPACK
    elif bundle:
        find_python = f"bundle={BUNDLE}\n{_UNPACK}"
    elif shares_installation:
        find_python = f"python={quote(sys.executable)}"
        if path := os.environ.get("PYTHONPATH"):
            find_python += f"\nexport PYTHONPATH={quote(path)}"
    else:
        find_python = "python=python3"
    remedy = "Make one with `kuntur bundle --python`." if bundle else "Kuntur is not there: give a bundle."
    return _SCRIPT.format(
        mark=quote(FAILURE_MARK),
        prefix=FOLDER_PREFIX,
        find_python=find_python,
        remedy=quote(remedy),
        orders=orders.to_json(),
    )
