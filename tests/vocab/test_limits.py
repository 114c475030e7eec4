"""Input beyond a limit is refused, in a process with little memory and processor time."""

import subprocess
import sys

import pytest

SCRIPT = r"""
import base64, pathlib, resource
from hf_tiktoken.convert.dialect import translate
from hf_tiktoken.vocab import resolve

in_use = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

def read(content, size=None):
    with open("ranks", "wb") as file:
        file.write(content)
        file.truncate(size)
    resolve("ranks", family="gpt2")

try:
    CALL
except ValueError as error:
    print(error)
"""
CASES = {
    "larger than 128 MB": "read(b'', 2**33)",
    "rank is above the limit": "read(b'YQ== 4000000000')",
    "token is longer than the limit": "read(base64.b64encode(bytes(10**7)) + b' 1')",
    "line 50000001": r"read(b'\n' * 50_000_000 + b'?')",
    "line 1: expected": "read(b'ab ' * 15_000_000)",
    "longer than 100,000 characters": "translate('a' * 10**7)",
    "nests more than 50": "translate('(' * 40_000 + 'a' + ')' * 40_000)",
    "more than 2,000 steps": "translate('(?:(?:a{99999}){99999}){99999}')",
    "more than 128 different": "translate('|'.join(map(chr, range(0x4E00, 0x9000))))",
    "more than 500 automaton states": "translate('(?:a|b)*a(?:a|b){40}')",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("cause", CASES)
def test_refused_cheaply(cause, tmp_path):
    command = [sys.executable, "-c", SCRIPT.replace("CALL", CASES[cause])]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    (tmp_path / "ranks").unlink(missing_ok=True)
    assert cause in result.stdout, result.stderr
