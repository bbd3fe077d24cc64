import pytest

from benchtasks.errors import BenchError
from benchtasks.request import arguments


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--max-memory", "--budget memory=LIMIT"),
        ("--p99-limit", "--budget p99=LIMIT"),
        ("--max-temprature", "--max-temperature"),
        ("--threads", "--num-threads"),
        ("--thread", "--num-threads"),
        ("--report", None),
        ("--numthreads", "--num-threads"),
        ("--repeat", "--repeats"),
        ("--max-power", None),
        ("--num-gpus", None),
        ("--no-colour", None),
        ("--quiet", None),
        ("--runs", "--num_runs"),
    ],
)
def test_a_suggestion_helps_or_stays_silent(typed, meant):
    with pytest.raises(BenchError) as raised:
        arguments.read([typed])
    suggestion = f" (did you mean {meant}?)" if meant else ""
    assert raised.value.message == f"There is no option {typed}{suggestion}."
