"""A skip fails the run unless its reason is listed, in the reports that pytest and GoogleTest really write."""

import sys

import pytest

import check_skips


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def test(): pytest.skip('no GPU')", 0),
        ("def test(): pytest.skip('no GPU, or so it seems')", 1),
        ("def test(): pytest.xfail('to be mended')", 1),
        ("pytest.importorskip('not_installed')", 1),
    ],
)
def test_pytests_skips(run, tmp_path, capsys, source, status):
    (tmp_path / "test_skips.py").write_text(f"import pytest\n{source}\n")
    (tmp_path / "test_passes.py").write_text("def test(): pass\n")
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run(sys.executable, "-m", "pytest", "--junitxml=report.xml", cwd=tmp_path, env=env)
    assert check_skips.main([tmp_path / "report.xml"]) == status
    assert f"1 tests were skipped, {status} of" in capsys.readouterr().out


def test_googletests_skips(run, tmp_path, monkeypatch):
    report = tmp_path / "report.xml"
    env = {"CUDA_VISIBLE_DEVICES": "", "NDRT_REQUIRE_GPU": "0"}
    run("c_api_tests", "--gtest_filter=*/gpu", f"--gtest_output=xml:{report}", env=env)
    assert {reason for _, reason in check_skips.skips(report)} == {"no GPU"}
    assert check_skips.main([report]) == 0
    monkeypatch.setattr(check_skips, "EXPECTED", ["another reason"])
    assert check_skips.main([report]) == 1
