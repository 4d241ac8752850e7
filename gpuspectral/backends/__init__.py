"""The interface between algorithms and hardware: one protocol of steps, implemented by ``cpu`` and ``cuda``."""
