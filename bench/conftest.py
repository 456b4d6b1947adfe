from collections import defaultdict

import pytest

from bench import logs
from tests.models import write_model

GENERATED = {"agent": 20_000, "rag": 20_000}
RATES = defaultdict(dict)


def pytest_generate_tests(metafunc):
    if "log" in metafunc.fixturenames:
        given = metafunc.config.getoption("--log") or list(GENERATED)
        metafunc.parametrize("log", given, indirect=True, ids=str, scope="session")


@pytest.fixture(scope="session")
def log(request, tmp_path_factory):
    if request.param not in GENERATED:
        yield request.param
        return
    path = tmp_path_factory.mktemp("logs") / f"{request.param}.jsonl"
    yield logs.write(path, request.param, GENERATED[request.param])
    path.unlink()


@pytest.fixture(scope="session")
def model(request, tmp_path_factory):
    return request.config.getoption("--model") or write_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def record(benchmark):
    """Files the measured speed, in `amount` a second, for the table of ratios."""

    def file(group, contender, amount, unit="MB/s", remark="", less_seconds=0):
        rate = amount / (benchmark.stats["median"] - less_seconds)
        benchmark.extra_info[unit] = rate
        RATES[group][contender] = (rate, unit, remark)

    return file


def pytest_terminal_summary(terminalreporter):
    for group, rates in RATES.items():
        terminalreporter.section(group)
        first = next(iter(rates))
        for contender, (rate, unit, remark) in rates.items():
            ratio = rates[first][0] / rate
            against = "" if contender == first else f"{first} is {ratio:.2f}x this"
            terminalreporter.write_line(f"{contender:<26}{rate:>12,.2f} {unit}  {against}{remark}")
