"""From docs/snapshots.md."""

import itertools

import ringstep


class Simulator:
    """Holds a Python generator, which no snapshot can save."""

    def __init__(self):
        self.import_state(0)

    def advance(self):
        self.time = next(self.clock)
        return self.time

    def export_state(self):
        return self.time

    def import_state(self, time):
        self.time, self.clock = time, (each for each in itertools.count(time + 1))


ringstep.register_state(
    Simulator,  # an env, a wrapper, or any object that an env holds; subclasses too
    save=lambda simulator: simulator.export_state(),
    load=lambda simulator, state: simulator.import_state(state),
)
