"""Exit, fork and crashed kernels, each in a process of its own."""

import pytest


def test_printing_and_returning_without_waiting(run, repeat, device):
    assert repeat(lambda _: run("process_cases", "print_and_return", device).stdout) == {
        "net_ (\n"
        "  Parameter net_weight (shape=(1024, 512), dtype=float32)\n"
        "  Parameter net_bias (shape=(4,), dtype=float32)\n"
        ")\n"
    }


@pytest.mark.parametrize("case", ["in_destructor", "in_early_handler"])
def test_real_values_print_and_save_during_exit(run, repeat, device, tmp_path, case):
    def text_and_file(name, context, file):
        return run("process_cases", name, context, file).stdout, file.read_bytes()

    text, saved = text_and_file("in_main", "cpu", tmp_path / "expected")
    assert text.endswith("<NDArray 512x1024 @cpu(0)>\nsaved\n")
    found = repeat(lambda i: text_and_file(case, device, tmp_path / str(i)))
    assert found == {(text.replace("cpu(0)", f"{device}(0)"), saved)}


def test_exit_while_threads_work(run, repeat, device):
    assert repeat(lambda _: run("process_cases", "exit_while_threads_work", device).stdout) == {"1000\n"}


def test_fork_and_exit_while_a_thread_is_in_openblas(run, repeat):
    assert repeat(lambda _: run("process_cases", "fork_and_exit_while_a_thread_multiplies", "cpu").stdout) == {""}


@pytest.mark.parametrize(
    ("work", "threads", "target"),
    [
        *[(work, *how) for work in ("matmul", "dense", "sum") for how in [(1, "main"), (3, "main"), (3, "worker")]],
        ("parameter", 1, "main"),
        ("registry", 1, "main"),
    ],
)
def test_exit_from_a_signal_handler_never_waits_for_its_own_thread(run, repeat, tmp_path, work, threads, target):
    def last_words(i):
        arguments = work, threads, target, tmp_path / str(i)
        return run("process_interrupted", *arguments, status=3, timeout=30).stdout

    (text,) = repeat(last_words)
    assert "net_weight  (300, 300)" in text
    assert text.endswith(f"<NDArray 300x300 @cpu(0)>\n{130**3}\nsaved\n")


def test_exit_waits_for_queued_work(run, gpu):
    assert "[8. 8. 8.]" in run("process_cases", "exit_with_work_queued", gpu).stdout


def test_parameters_are_rescued_first(run, gpu, tmp_path):
    budget = {"NDRT_EXIT_RESCUE_MB": "3"}
    text = run("process_cases", "parameters_before_other_arrays", gpu, tmp_path / "x", env=budget).stdout
    assert "\nsaved\n" in text
    assert "[float32 values unavailable: the process is exiting" in text
    assert "NDRT_EXIT_RESCUE_MB; raise that to keep more]\n<NDArray 1024x256 @gpu(0)>" in text
    assert "error: add: the process is exiting" in text


def test_past_the_budget_saving_fails_and_leaves_the_file(run, gpu, tmp_path):
    (tmp_path / "x").write_text("old")
    text = run("process_cases", "in_destructor", gpu, tmp_path / "x", env={"NDRT_EXIT_RESCUE_MB": "1"}).stdout
    assert "net_weight  (1024, 512)  float32  gpu(0)   2097152  [values unavailable" in text
    assert "cannot save 'net_weight'" in text
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_forked_child_keeps_the_cpu_and_is_told_about_the_gpu(run, device):
    text = run("process_cases", "fork_after_use", device).stdout
    assert text.count("90000") == 3
    assert text.endswith("parent: 0 4 90000\n")
    assert ("error: ones: this process is a fork" if device == "gpu" else "succeeded") in text


def test_counting_gpus_leaves_a_fork_free_to_use_them(run, gpu):
    assert run("process_cases", "count_then_fork", gpu).stdout == "4\n"


@pytest.mark.parametrize(
    ("debug", "blame"), [("0", "ones, add, wild. Run with NDRT_DEBUG=1"), ("1", "the kernel of op 'wild' crashed")]
)
def test_a_crash_is_blamed_on_its_kernel_and_exit_stays_safe(run, gpu, tmp_path, debug, blame):
    lines = run("process_cases", "crash_a_kernel", gpu, tmp_path / "x", env={"NDRT_DEBUG": debug}).stdout.splitlines()
    assert "illegal memory access" in lines[0]
    assert blame in lines[0]
    assert lines[1] == lines[0]
    assert blame in lines[3]
    assert "cannot save 'net_weight'" in lines[-1]
    assert not list(tmp_path.iterdir())


def test_debug_mode_poisons_fresh_memory_and_finds_an_overrun(run):
    text = run("process_cases", "overrun_output", "cpu", env={"NDRT_DEBUG": "1"}).stdout
    assert "[nan nan]" in text
    assert "error: overrun: the kernel wrote outside output 0" in text


def test_hidden_gpus_are_the_reason_given(run, gpu):
    result = run("file_tool", "print", gpu, "unused", status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "CUDA_VISIBLE_DEVICES='' leaves no GPU visible" in result.stderr
