"""The knobs of this area: transfer."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = ()
