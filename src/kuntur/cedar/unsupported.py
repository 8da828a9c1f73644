"""Warnings for submit commands that Kuntur does not act on, known by the attributes that they set."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kuntur.submit.commands import BY_NAME, COMMANDS

# Each attribute in lower case, with its command.
_SIGNS = {command.attribute.lower(): command for command in COMMANDS if command.acted_on is False} | {
    attribute.lower(): BY_NAME[name]
    for attribute, name in {
        "x509userproxy": "x509userproxy",
        "ScitokensFile": "scitokens_file",
        "OAuthServicesNeeded": "use_oauth_services",
        "EC2AccessKeyId": "aws_access_key_id_file",
        "JobSetName": "jobset",
    }.items()
    if BY_NAME[name].acted_on is False
}


def unsupported_features(clusters: list[dict[str, Any]]) -> Iterator[str]:
    asked = {
        name: command
        for cluster in clusters
        for ad in (cluster["ad"], *cluster["jobs"][:1])
        for name, text in ad.items()
        if (command := _SIGNS.get(name.lower())) and not _is_default(text, command.default)
    }
    for name, command in asked.items():
        yield f"Kuntur does not act on {command.name} (the attribute {name}). {command.help}"


def _is_default(text: str, default: str) -> bool:
    return text.strip('"').lower() in ("", "undefined", "0" if default == "never" else default)
