"""Several processes, on shared memory, loopback or a network of their own. The cases are in rank_cases.py."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SETTINGS = {
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
    "OMP_NUM_THREADS": "1",
}
TRAINING = [
    "arrays_are_summed_and_broadcast",
    "the_ranks_match_one_process_on_the_whole_batch",
    "a_resumed_run_has_the_same_bits",
    "other_rules_keep_the_ranks_alike",
    "ranks_may_have_fresh_gradients_of_different_parameters",
    "a_rank_that_drew_other_deferred_weights_is_left_out_of_the_first_step",
]


@pytest.fixture
def mpirun(run):
    program = shutil.which("mpirun")
    if program is None:
        pytest.skip("no mpirun")
    # PyTorch's NCCL serves if the machine has no other.
    nvidia = importlib.util.find_spec("nvidia")
    folders = [f"{folder}/nccl/lib" for folder in (nvidia.submodule_search_locations if nvidia else [])]
    libraries = {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))}

    def start(ranks, *command, status=0, env=None, under=()):
        flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--timeout", 120, "-n", ranks]
        env = SETTINGS | libraries | (env or {})
        return run(*under, program, *flags, *command, status=status, env=env, quiet=False)

    return start


@pytest.fixture
def reports(mpirun, tmp_path):
    """Runs cases, and gives the lines that each rank reported."""

    def start(ranks, device, *cases, env=None, through=(), **options):
        env = {"PYTHONPATH": os.pathsep.join([str(HERE.parent / "support"), os.environ["PYTHONPATH"]])} | (env or {})
        mpirun(ranks, *through, sys.executable, HERE / "rank_cases.py", device, tmp_path, *cases, env=env, **options)
        return [path.read_text().splitlines() for path in sorted(tmp_path.glob("rank?"))]

    return start


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_on_the_cpu_train_as_one(reports, ranks):
    assert reports(ranks, "cpu", *TRAINING) == [TRAINING] * ranks


def test_ranks_on_two_hosts_train_as_one(reports):
    isolate = [shutil.which("unshare"), "--map-root-user", "--net", "--uts"]
    if subprocess.run([*isolate, "ip", "link", "add", "type", "veth"], check=False).returncode != 0:
        pytest.skip("this user cannot make network namespaces")
    hosts = HERE / "two_hosts.sh"
    network = {"plm": "rsh", "plm_rsh_agent": f"{hosts} --shell", "btl": "self,tcp"}
    network |= {"btl_tcp_if_include": "wire", "oob_tcp_if_include": "wire"}
    env = {f"OMPI_MCA_{name}": value for name, value in network.items()}
    cases = ["each_rank_has_a_host_to_itself", *TRAINING[1:3]]
    found = reports(2, "cpu", *cases, env=env, under=[*isolate, hosts], through=["--host", "192.0.2.1,192.0.2.2"])
    assert found == [cases] * 2


def test_ranks_that_know_only_of_pmix_train_as_one(reports):
    """As under srun, the ranks get Slurm's variables and a PMIx server, and nothing of mpirun's own."""
    script = """
        unset $(compgen -e OMPI_ | grep -vxE 'OMPI_MCA_(pml|btl.*|orte_tmpdir_base)')
        export SLURM_NODELIST=$HOSTNAME SLURM_JOBID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=$PMIX_RANK
        exec "$@"
    """
    assert reports(2, "cpu", *TRAINING[:3], through=["bash", "-c", script, "srun"]) == [TRAINING[:3]] * 2


def test_a_steady_step_takes_one_handshake_and_one_allreduce(reports, tmp_path):
    """Open MPI's monitoring counts the collectives in which all ranks send to all."""

    def collectives(steps):
        monitoring = {"": "ob1,monitoring", "_monitoring_enable": "1", "_monitoring_enable_output": "3"}
        monitoring["_monitoring_filename"] = str(tmp_path / "counts")
        env = {f"OMPI_MCA_pml{name}": value for name, value in monitoring.items()} | {"STEPS": str(steps)}
        reports(2, "cpu", "steps", env=env)
        return sum(map(int, re.findall(r"^A2A\t.*\t(\d+) msgs", (tmp_path / "counts.0.prof").read_text(), re.M)))

    assert collectives(11) - collectives(1) == 10 * 2


def test_one_rank_goes_through_nccl(gpu, reports):
    assert reports(1, gpu, *TRAINING, "nccl_is_loaded") == [[*TRAINING, "nccl_is_loaded"]]


def test_two_ranks_on_one_gpu_are_told_why_not(gpu, reports):
    assert reports(2, gpu, "two_ranks_cannot_share_a_gpu") == [["two_ranks_cannot_share_a_gpu"]] * 2


def test_a_bad_value_or_a_failure_of_nccl_reaches_every_rank(gpu, reports, build, tmp_path):
    """NCCL is a stand-in here, which lets two ranks share a GPU, and can be made to fail."""
    cases = ["a_bad_index_on_one_rank_skips_the_step_on_all", "a_failure_of_nccl_ends_the_wait_and_keeps_the_weights"]
    env = hide("libnccl.so.2", tmp_path, build / "stand_ins" / "libnccl.so.2") | {"STAND_IN_NCCL": str(tmp_path)}
    assert reports(2, gpu, *cases, env=env) == [cases] * 2


def hide(library, folder, stand_in=None):
    """An environment in which `library` is another one, or cannot be opened."""
    (folder / library).write_bytes(stand_in.read_bytes() if stand_in else b"")
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))}


@pytest.fixture
def unrelated_library():
    return Path(re.search(r"/\S+/libm[.-]\S+", Path("/proc/self/maps").read_text()).group())


def test_a_missing_nccl_is_named_and_host_arrays_still_travel(gpu, reports, tmp_path, unrelated_library):
    env = hide("libnccl.so.2", tmp_path, unrelated_library)
    assert reports(1, gpu, "nccl_is_missing", env=env) == [["nccl_is_missing"]]


def test_a_missing_mpi_is_named_and_a_trainer_can_work_alone(run, tmp_path, unrelated_library):
    code = """
import ndrt as mx
mx.gluon.Trainer([mx.gluon.Parameter("w")], "sgd", kvstore=None)
print("alone")
mx.gluon.Trainer([mx.gluon.Parameter("w")], "sgd")
"""
    for stand_in, message in (None, "libmpi.so.40 cannot be opened"), (unrelated_library, "needs Open MPI 3 or later"):
        env = hide("libmpi.so.40", tmp_path, stand_in) | {"OMPI_COMM_WORLD_SIZE": "2"}
        refused = run(sys.executable, "-c", code, env=env, status=1)
        assert refused.stdout == "alone\n"
        assert message in refused.stderr


def test_mistakes_are_errors_and_not_hangs(reports):
    cases = [
        "differences_are_errors_on_every_rank",
        "a_failure_on_one_rank_reaches_all_and_training_goes_on",
        "a_save_from_one_ranks_schedule_fails_on_all_and_leaves_them_in_step",
        "children_do_not_take_a_ranks_place",
    ]
    assert reports(2, "cpu", *cases) == [cases] * 2


@pytest.mark.parametrize(
    ("case", "status", "message"),
    [
        ("one_exits", 0, "rank 1 has exited"),
        ("one_raises", 1, "rank 1 has exited"),
        ("the_program_owns_mpi", 0, "rank 1 has exited"),
        ("one_exits_before_it_joins", 1, "rank 0 has waited 0.5 seconds"),
        ("one_is_stuck", 1, "rank 0 has waited 0.5 seconds"),
    ],
)
def test_a_rank_that_is_left_alone_gets_an_error(reports, case, status, message):
    ((first, again, last),) = reports(2, "cpu", case, status=status)
    assert message in first
    assert message in again
    assert last == case


@pytest.mark.parametrize(("case", "status"), [("one_is_killed", 128 + 9), ("one_fails_before_it_joins", 3)])
def test_a_rank_that_cannot_tell_the_others_ends_the_job(reports, case, status):
    assert reports(2, "cpu", case, status=status) == []


def test_the_example_learns_under_mpirun(mpirun, build, device, only, tmp_path):
    text = mpirun(2 if device == "cpu" else 1, build / "bin" / "train", tmp_path / "run", env=only).stdout
    found = re.search(r"slope (\S+), offset (\S+)", text)
    assert [float(number) for number in found.groups()] == pytest.approx([3, -2], abs=0.02)


def test_without_mpirun_neither_library_is_opened(run):
    code = """
import ndrt as mx
mx.gluon.Trainer([mx.gluon.Parameter("w")], "sgd")
x = mx.nd.ones(1)
mx.distributed.allreduce(x)
maps = open("/proc/self/maps").read()
print(mx.distributed.rank(), mx.distributed.size(), float(x), "libmpi" in maps, "libnccl" in maps)
"""
    assert run(sys.executable, "-c", code).stdout == "0 1 1.0 False False\n"


TRAINERS = """
import ndrt as mx
mx.gluon.Trainer([mx.gluon.Parameter("w")], "sgd", kvstore=None)
print("alone")
mx.gluon.Trainer([mx.gluon.Parameter("w")], "sgd")
print(mx.distributed.rank(), mx.distributed.size())
"""
TORCHRUN = {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "RANK": "0"}


@pytest.mark.parametrize(
    ("launcher", "env"),
    [
        ("srun", {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0", "PMI_SIZE": "2"}),
        ("srun", {"SLURM_NTASKS": "2", "SLURM_PROCID": "1"}),
        ("torchrun", {"WORLD_SIZE": "2", "RANK": "0"}),
        ("torchrun", TORCHRUN | {"OMPI_COMM_WORLD_SIZE": "1"}),
        ("torchrun", TORCHRUN | {"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1"}),
        ("flux run", {"FLUX_JOB_SIZE": "2", "FLUX_TASK_RANK": "0"}),
        ("another MPI's launcher", {"PMI_SIZE": "2"}),
    ],
)
def test_a_launcher_that_mpi_cannot_use_is_named(run, launcher, env):
    refused = run(sys.executable, "-c", TRAINERS, env=env, status=1)
    assert refused.stdout == "alone\n"
    assert re.search(f"distributed: {launcher}.*use Open MPI's mpirun.*kvstore=None", refused.stderr)


@pytest.mark.parametrize(
    "env",
    [
        {"SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0", "PMIX_RANK": "0"},
        {"SLURM_NTASKS": "8", "SLURM_PROCID": "0"},
        TORCHRUN | {"WORLD_SIZE": "1", "LOCAL_WORLD_SIZE": "1"},
        {"RANK": "8"},
    ],
    ids=["srun", "sbatch", "torchrun", "no launcher"],
)
def test_a_single_task_works_alone(run, env):
    assert run(sys.executable, "-c", TRAINERS, env=env).stdout == "alone\n0 1\n"


@pytest.mark.parametrize(
    "start", ["", "ctypes.CDLL('libmpi.so.40', ctypes.RTLD_GLOBAL).MPI_Init(None, None); del os.environ['PMIX_RANK']"]
)
def test_tasks_join_through_pmix_or_an_mpi_that_is_started(mpirun, tmp_path, start):
    """mpirun stands in for srun: it serves PMIx too, and its own variables are taken away."""
    code = f"""
import ctypes, os, pathlib
for name in [name for name in os.environ if name.startswith("OMPI_COMM_WORLD")]:
    del os.environ[name]
{start}
from ndrt import distributed, nd
total = nd.array([distributed.rank() + 1])
distributed.allreduce(total)
pathlib.Path("{tmp_path}", str(distributed.local_rank())).write_text(f"{{distributed.size()}} {{total.item()}}")
if {bool(start)}:
    ctypes.CDLL("libmpi.so.40").MPI_Finalize()
"""
    mpirun(2, "env", "SLURM_STEP_NUM_TASKS=2", sys.executable, "-c", code)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"0": "2 3.0", "1": "2 3.0"}
