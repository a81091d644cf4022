import shutil


def test_gdb_finds_the_installed_printers(run, build, tmp_path):
    run(shutil.which("cmake"), "--install", build, "--prefix", tmp_path)
    (script,) = tmp_path.glob("**/libndrt.so.0-gdb.py")
    # The program would prefer the library of its build, which has no script beside it.
    env = {"LD_LIBRARY_PATH": str(script.parent)}
    commands = ["-iex", f"add-auto-load-safe-path {tmp_path}", "-ex", "run", "-ex", "frame function main"]
    commands += ["-ex", "info locals", build / "bin/debugged"]
    lines = run(shutil.which("gdb"), "-nx", "-batch", *commands, env=env, quiet=False).stdout.splitlines()
    turned = "<NDArray float32 (3, 2) @cpu(1)> [[2, 5], [1, 4], [0, 3]]"
    assert dict(line.split(" = ") for line in lines[-9:]) == {
        "turned": turned,
        "reference": turned,
        "halves": "<NDArray bfloat16 (2,) @cpu(0)> [1.5, 1.5]",
        "many": "<NDArray int64 (1000,) @cpu(0)> [0, 1, 2, ..., 997, 998, 999]",
        "scalar": "<NDArray int64 () @cpu(0)> 499500",
        "open": "<NDArray float32 (4, 2) @cpu(0)>",
        "undefined": "<NDArray undefined>",
        "shape": "(3, 2)",
        "context": "cpu(1)",
    }
