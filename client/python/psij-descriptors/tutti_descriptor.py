"""Tells PSI/J of the executor "tutti". PSI/J looks for this folder's name along the module path."""

from packaging.version import Version
from psij.descriptor import Descriptor

__PSI_J_EXECUTORS__ = [
    Descriptor(name="tutti", nice_name="Tutti", version=Version("1"), cls="tutti.psij.TuttiJobExecutor")
]
