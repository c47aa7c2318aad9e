"""The names under which the first release's models stay loadable."""

from debategraph.text.settings import NLI_BACKBONE, BackboneSettings

RELEASED = "bundled-1"
BACKBONE = BackboneSettings(NLI_BACKBONE, 128)
