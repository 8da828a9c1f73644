"""The submit language: from a description to the ads of its jobs.

`description` reads a file into queue statements, each with the settings then in force. `recipe` turns those
settings into ads by running the steps of `steps/` over a `Draft`. `factory` does the same inside the schedd.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.submit.description import Description

__all__ = ["Description"]


def __getattr__(name: str) -> object:
    # Lazy, so that importing the transforms does not bring in the rest.
    if name != "Description":
        raise AttributeError(name)
    from kuntur.submit.description import Description

    return Description
