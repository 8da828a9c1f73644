"""The knobs of this area: negotiator."""

from kuntur.config.knobs import Knob

KNOBS: tuple[Knob, ...] = ()
