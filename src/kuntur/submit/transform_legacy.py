"""Turns a transform or a route that is written as a ClassAd into the rules that mean the same."""

from __future__ import annotations

import re

from kuntur.classad import ClassAd, is_true
from kuntur.classad.files import parse_ads
from kuntur.errors import KunturError
from kuntur.submit.transform_text import shield_quoting

_REFERENCE = r"""(?ai)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<![\w.])(?:(target|my)\.)?([a-z_]\w*+)(?!\()"""
_PREFIXES = ("copy_", "delete_", "set_", "eval_set_")  # in the order in which they take effect


def rules_of(text: str, name: str, is_route: bool) -> str:
    ads = parse_ads(text, name, "new")
    if len(ads) != 1:
        raise KunturError(f"this holds {len(ads)} ads, not one", file=name, remedy="Give each its own name.")
    ad = ads[0]
    texts = dict(sorted(ad.texts().items(), key=lambda pair: pair[0].lower()))
    settings = {key.lower(): source for key, source in texts.items() if not key.lower().startswith(_PREFIXES)}
    requirements = settings.pop("requirements", None)
    # In a route, MY is the route and TARGET is the job.
    own = settings if is_route else {}
    rules = [f"{key} = {ad.get_str(key) or shield_quoting(source)}" for key, source in settings.items()]
    if requirements:
        rules.append(f"REQUIREMENTS {shield_quoting(_in_job_terms(requirements, own))}")
    if "targetuniverse" in settings:
        rules.append(f"UNIVERSE {settings['targetuniverse']}")
    for prefix in _PREFIXES:
        rules += [_rule(prefix, key, ad, own) for key in texts if key.lower().startswith(prefix)]
    return "\n".join(rules)


def _rule(prefix: str, key: str, ad: ClassAd, own: dict[str, str]) -> str:
    attribute, source = key[len(prefix) :], ad.text(key) or ""
    if prefix == "copy_":
        return f"COPY {attribute} {ad.get_str(key, '')}"
    if prefix == "delete_":
        return f"DELETE {attribute}" if is_true(ad.evaluate(key)) else ""
    if prefix == "set_":
        return f"SET {attribute} {shield_quoting(source)}"
    return f"EVALSET {attribute} {shield_quoting(_in_job_terms(source, own))}"


def _in_job_terms(source: str, own: dict[str, str]) -> str:
    """The expression for evaluation in the job alone: the route's attributes are written in."""

    def rewritten(match: re.Match[str]) -> str:
        if not match[2]:
            return match[0]
        if (match[1] or "").lower() == "target":
            return match[2]
        key = match[2].lower()
        if key not in own:
            return match[0]
        return f"({_in_job_terms(own[key], {other: own[other] for other in own if other != key})})"

    return re.sub(_REFERENCE, rewritten, source)
