"""The rows whose contenders are teams of processes under mpiexec, with a core for each worker."""

from dataclasses import dataclass

from benchmarks.job import TABLE_SHAPE
from benchmarks.peers import PYTORCH, Peer
from benchmarks.programs import PYTHON, Program
from benchmarks.workload import Network


@dataclass(frozen=True)
class Team:
    title: str
    member: Peer | Program
    ranks: int
    setting: str = ""
    devices: int = 1  # of each rank


@dataclass(frozen=True)
class Comparison:
    """How many times the work of `other` that `team` does in the same time, where each worker does one share."""

    title: str
    team: Team
    other: Team


@dataclass(frozen=True)
class TeamRow:
    title: str
    task: str
    network: Network | None
    data_shape: tuple[int, ...]  # of each worker
    steps_per_turn: int
    comparisons: tuple[Comparison, ...]
    most_rounds: int = 1000

    @property
    def teams(self) -> list[Team]:
        return list(dict.fromkeys(team for each in self.comparisons for team in (each.other, each.team)))


_ALONE = Team("mxcore, 1 worker", PYTHON, 1)
_TWO_RANKS = Comparison("mxcore on 2 ranks, over 1", Team("mxcore, 2 ranks", PYTHON, 2, "dist_sync"), _ALONE)


def _sparse_over_dense(store: str, ranks: int, percent: int) -> Comparison:
    def team(rows: str) -> Team:
        return Team(f"{store}, {rows}", PYTHON, ranks, f"{store} {rows}")

    return Comparison(f"{store}: {percent}% of the rows, over dense", team(f"{percent}%"), team("dense"))


TEAM_ROWS = {
    "resnet20-scaling": TeamRow(
        title="CIFAR ResNet-20 training step, batch 128 for each worker",
        task="training",
        network=("resnet", {"depth": 20}),
        data_shape=(128, 3, 32, 32),
        steps_per_turn=2,
        comparisons=(
            _TWO_RANKS,
            Comparison(
                "The machine's limit: 2 unconnected copies, over 1", Team("mxcore, 2 copies", PYTHON, 2), _ALONE
            ),
            Comparison(
                "PyTorch's DistributedDataParallel on 2 ranks, over 1",
                Team("PyTorch on Gloo, 2 ranks", PYTORCH, 2, "channels-last"),
                Team("PyTorch, 1 worker", PYTORCH, 1, "channels-last"),
            ),
        ),
    ),
    "se-resnext152-scaling": TeamRow(
        title="SE-ResNeXt-152 training step, batch 2 for each worker",
        task="training",
        network=("se_resnext", {"depth": 152}),
        data_shape=(2, 3, 224, 224),
        steps_per_turn=1,
        comparisons=(
            _TWO_RANKS,
            Comparison("mxcore on 2 devices, over 1", Team("mxcore, 2 devices", PYTHON, 1, devices=2), _ALONE),
        ),
        most_rounds=3,
    ),
    "sparse-exchange": TeamRow(
        title=f"A push and a pull of a table of {TABLE_SHAPE[0]:,} rows of {TABLE_SHAPE[1]}, updated by SGD",
        task="exchange",
        network=None,
        data_shape=TABLE_SHAPE,
        steps_per_turn=2,
        comparisons=tuple(
            _sparse_over_dense(store, ranks, percent)
            for store, ranks in (("local", 1), ("dist_sync", 2), ("dist_async", 2))
            for percent in (1, 100)
        ),
    ),
}
