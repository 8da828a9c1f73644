"""The reference page of the built-in functions."""

from kuntur.classad.functions.table import GROUPS


def reference() -> str:
    lines = [
        "# ClassAd functions",
        "",
        "Names are in any case, and arguments in brackets are optional. An unknown function, or a wrong",
        "number of arguments, gives `error`. [ClassAds](../classads.md) describes the language.",
    ]
    for title, rows in GROUPS.values():
        lines += ["", f"## {title}", "", "| Function | Result |", "|---|---|"]
        lines += [f"| `{signature}` | {result} |" for signature, _, result in rows]
    return "\n".join(lines) + "\n"
