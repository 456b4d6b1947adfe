"""The curve of hit rate against capacity, as a by-product of `analyze`."""

from pycontext import _core
from pycontext.engine.models import Models
from pycontext.sections.result import CapacityPoint

POINTS = 25
SMALLEST = 4096


class CapacityCurve:
    """For an engine with blocks that it evicts tail first, whatever the log's own cache."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._experiments: list[_core.Experiment] = []
        self.simulation = _core.Simulation(self._start)

    def _start(self, name: str) -> tuple[_core.Experiment, str]:
        self._experiments.append(_core.Experiment([], self._models.settings.block_size or 64, True))
        return self._experiments[-1], self._models.rules_of(name).as_json()

    def points(self) -> list[CapacityPoint]:
        profiles = [each.profile for each in self._experiments]
        total = max(sum(each.total_tokens for each in self._experiments), 1)
        largest = max(max(profile.distinct_tokens for profile in profiles), 64)
        smallest = min(SMALLEST, largest / 16)
        sizes = (
            round(smallest * (largest / smallest) ** (n / (POINTS - 1))) for n in range(POINTS)
        )
        return [
            CapacityPoint(
                size,
                sum(profile.least_recently_used(size).tokens for profile in profiles) / total,
                sum(profile.optimal(size).tokens for profile in profiles) / total,
            )
            for size in sizes
        ]
