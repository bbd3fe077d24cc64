"""What tune races on a device, and the options that it names."""

import pytest

from benchtasks.devices.base import Cluster, Facts, Target
from benchtasks.errors import BenchError
from benchtasks.request import arguments, search
from benchtasks.request.compose import compose
from tests.e2e.command import MODELS


def device(*clusters, tools=("taskset",)):
    described = tuple(Cluster(tuple(cpus), khz) for cpus, khz in clusters)
    return Facts(target=Target("android", "aarch64"), clusters=described, tools=frozenset(tools))


CLUSTERS = (range(4), 1_800_000), (range(4, 7), 2_400_000), ([7], 3_000_000)
PHONE, BOARD = device(*CLUSTERS), device((range(4), 2_400_000))


def raced(line, facts):
    request = compose(arguments.parse(["add.pte", *line.split()], MODELS), MODELS, {})
    return search.candidates(request, request.models[0], facts)


def places(line, facts):
    return [(case.settings.threads, case.settings.cpus) for case in raced(line, facts)]


def test_like_cores_get_only_thread_counts():
    assert places("", BOARD) == [(None, None), (1, None), (2, None), (4, None)]


def test_a_phone_gets_its_clusters_and_never_more_threads_than_cores():
    default, *others = places("", PHONE)
    assert default == (None, None)
    assert set(others) == {
        *((threads, None) for threads in (1, 2, 4, 8)),
        *((threads, cores) for threads in (2, 4) for cores in ("0-3", "4-7")),
        *((2, "4-6"), (3, "4-6"), (1, "7-7")),
    }


def test_cores_are_left_alone_where_nothing_can_pin_them():
    assert {cores for _, cores in places("", device(*CLUSTERS, tools=()))} == {None}


def test_a_setting_given_once_is_fixed_and_one_given_twice_is_raced():
    assert places("--cpus 4-7", PHONE) == [(threads, "4-7") for threads in (None, 1, 2, 4)]
    assert {threads for threads, _ in places("--num-threads 4", PHONE)} == {4}
    assert places("--num-threads 3 --num-threads 1", BOARD) == [(None, None), (3, None), (1, None)]


@pytest.mark.parametrize("line", ["", "--backends xnnpack --backends xnnpack,vulkan -DA=1 -DA=2"])
def test_each_candidate_s_options_ask_for_it_alone(line):
    group = raced(line, PHONE)
    for case in group:
        given = arguments.parse(["add.pte", *search.options(case, group)], MODELS)
        (again,) = search.cases.expand(compose(given, MODELS, {}))
        assert again.settings == case.settings


@pytest.mark.parametrize(
    ("line", "facts", "code"),
    [
        ("--num-threads 2", BOARD, "nothing-to-tune"),
        ("-DA=1 -DA=2 -DA=3 -DB=1 -DB=2", PHONE, "too-many-cases"),
    ],
)
def test_too_few_or_too_many_candidates_are_refused(line, facts, code):
    with pytest.raises(BenchError) as raised:
        raced(line, facts)
    assert raised.value.code == code
