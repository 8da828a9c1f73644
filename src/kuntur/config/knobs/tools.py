"""The knobs of this area: tools."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = ()
