import os
import subprocess
import sys
from pathlib import Path


def test_a_run_without_the_data_folder_says_once_how_to_get_it(tmp_path):
    (tmp_path / "test_two.py").write_text(
        "import pytest\n"
        "def test_one(data): pass\n"
        "def test_two(oracle): oracle('llama3')\n"
        "def test_other(): pytest.skip('needs a browser')\n"
    )
    printed = subprocess.check_output(
        [sys.executable, "-m", "pytest", "-q", "-ra", "-p", "tests.conftest", tmp_path],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"HF_TIKTOKEN_TEST_DATA": str(tmp_path / "absent")},
        text=True,
    )
    [advice] = [line for line in printed.splitlines() if "for lack of data" in line or "data folder" in line]
    assert advice.startswith("2 skipped") and "scripts/fetch_data.py" in advice and "absent" in advice
    assert "needs a browser" in printed and "3 skipped in" in printed
