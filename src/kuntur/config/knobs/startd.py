"""The knobs of this area: startd."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = ()
