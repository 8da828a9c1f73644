"""The knobs of this area: starter."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = ()
