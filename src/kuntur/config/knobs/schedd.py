"""The knobs of this area: schedd."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = ()
