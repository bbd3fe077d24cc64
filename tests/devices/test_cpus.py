import pytest

from benchtasks.devices import cpus
from benchtasks.devices.base import Cluster, Facts, Target
from benchtasks.errors import BenchError
from benchtasks.progress import Progress
from tests.devices import sysfs
from tests.devices.sysfs import CPU, soc

LITTLE, MIDDLE, PRIME = (0, 1, 2, 3), (4, 5, 6, 7), (8,)


def device(*clusters, tools=("taskset",)):
    return Facts(target=Target("android", "aarch64"), clusters=clusters, tools=frozenset(tools))


PHONE = device(Cluster(LITTLE, 1_700_000), Cluster(MIDDLE, 2_400_000), Cluster(PRIME, 3_000_000))


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def capacities(*values):
    return {f"{CPU}/cpu{cpu}/cpu_capacity": value for cpu, value in enumerate(values)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param(soc((4, 1700), (4, 2400), (1, 3000)), [LITTLE, MIDDLE, PRIME], id="three"),
        pytest.param(soc((2, 2400), (2, 1400)), [(2, 3), (0, 1)], id="big-first"),
        pytest.param(soc((2, 1800), (2, 1890)), [(0, 1), (2, 3)], id="close-clocks"),
        pytest.param(soc((2, 1800), (2, 1800)), [LITTLE], id="alike"),
        pytest.param(
            soc((2, 2000), (2, 1800)) | capacities(400, 400, 1024, 1024),
            [(0, 1), (2, 3)],
            id="capacity-outranks-clock",
        ),
        pytest.param(
            soc((1, 4900), (1, 5000), (1, 3800), (1, 3800)), [(2, 3), (0, 1)], id="x86-binning"
        ),
        pytest.param(soc((4, 1800)) | {f"{CPU}/cpu2/online": 0}, [(0, 1, 3)], id="offline"),
        pytest.param(
            soc((12, 1800)) | {"fs/cgroup/cpuset.cpus.effective": "2,10-11"},
            [(2, 10, 11)],
            id="container",
        ),
        pytest.param({}, [], id="no-sys"),
    ],
)
def test_cores_are_grouped_by_speed_slowest_first(tmp_path, files, expected):
    found = cpus.clusters(sysfs.run(cpus.SCRIPT, tmp_path, files))
    assert [cluster.cpus for cluster in found] == expected


def test_one_unreadable_speed_leaves_the_cores_unranked(tmp_path):
    files = soc((1, 1800), (1, 2400)) | {f"{CPU}/cpu2/online": 1}
    assert cpus.clusters(sysfs.run(cpus.SCRIPT, tmp_path, files)) == (Cluster((0, 1, 2), None),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4-7", MIDDLE),
        ("2, 0,2", (0, 2)),
        ("7-7", (7,)),
        ("7,", (7,)),
        ("0", (0,)),
        ("0xF0", MIDDLE),
        ("f0", MIDDLE),
        ("03", (0, 1)),
        ("80", (7,)),
        ("100", PRIME),
        ("little", LITTLE),
        ("BIG", MIDDLE + PRIME),
        ("prime", PRIME),
        ("fastest", PRIME),
    ],
)
def test_lists_masks_and_names_give_cores(text, expected):
    cpus.check(text)
    assert cpus.resolve(text, PHONE) == expected


@pytest.mark.parametrize(
    "text", ["", "7-4", "0x0", "00", "0x", "-1", "1,,2", "huge", "0-99999999", "1;id", "²", "4 7"]
)
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="a list of cores"):
        cpus.check(text)


def test_a_number_that_could_be_a_core_or_a_mask_is_refused_with_both_spellings():
    with pytest.raises(BenchError, match=r"ambiguous-cpus.*core 7 .*cores 0-2.*7-7.*0x7"):
        cpus.resolve("7", PHONE)


def test_a_number_that_can_only_be_a_mask_is_announced():
    progress = Notes()
    cpus.resolve("80", PHONE, progress)
    assert progress.notes == ["--cpus 80 can only mean core 7 on this device"]


@pytest.mark.parametrize("text", ["4-9", "0x300", "200"])
def test_cores_that_do_not_exist_are_refused(text):
    with pytest.raises(BenchError, match=r"no-such-cpu.*only cores 0-8"):
        cpus.resolve(text, PHONE)


@pytest.mark.parametrize(("khz", "why"), [(1500, "alike"), (None, "don't report")])
@pytest.mark.parametrize("name", ["big", "little", "prime"])
def test_without_clusters_every_name_means_all_cores_and_says_so(name, khz, why):
    progress = Notes()
    assert cpus.resolve(name, device(Cluster(LITTLE, khz)), progress) == LITTLE
    assert why in progress.notes[0]


@pytest.mark.parametrize("facts", [device(), device(Cluster(LITTLE, None), tools=())])
def test_a_device_that_cannot_pin_is_an_error(facts):
    with pytest.raises(BenchError, match="cannot-pin"):
        cpus.resolve("0-1", facts)


def test_the_fast_cores_are_all_but_the_little_ones():
    assert cpus.fast(PHONE) == MIDDLE + PRIME
    assert cpus.fast(device(Cluster(LITTLE, None))) == LITTLE
    assert cpus.fast(device()) is None


def test_a_chip_without_little_cores_has_only_big_ones(tmp_path):
    snapdragon_8_elite = soc((6, 3_532_800), (2, 4_320_000))
    facts = device(*cpus.clusters(sysfs.run(cpus.SCRIPT, tmp_path, snapdragon_8_elite)))
    progress = Notes()
    assert cpus.fast(facts) == cpus.resolve("big", facts, progress) == tuple(range(8))
    assert cpus.resolve("little", facts, progress) == tuple(range(6))
    assert cpus.resolve("prime", facts, progress) == (6, 7)
    assert progress.notes == [
        "--cpus big is cores 0-7: even this device's slowest cores are fast",
        "--cpus little is cores 0-5: even this device's slowest cores are fast",
    ]


@pytest.mark.parametrize(
    ("cpu", "slow", "quick"), [("aarch64", 1_800_000, 2_000_000), ("x86_64", 3_800_000, 5_000_000)]
)
def test_little_cores_stay_little_at_a_close_or_high_clock(cpu, slow, quick):
    clusters = Cluster(LITTLE, slow), Cluster(MIDDLE, quick)
    assert cpus.fast(Facts(target=Target("linux", cpu), clusters=clusters)) == MIDDLE
