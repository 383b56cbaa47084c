import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="the script is for bash")
@pytest.mark.parametrize("has_chromium", [False, True])
def test_the_test_script_says_when_it_leaves_the_browser_tests_out(tmp_path, has_chromium):
    script = shutil.copy(Path(__file__).parents[1] / "scripts/test.sh", tmp_path)
    (tmp_path / "setup.sh").touch()
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    for tool in ["ruff", "mypy", "lint-imports", "npm", "pytest", *["chromium"] * has_chromium]:
        (tmp_path / tool).symlink_to(shutil.which("false" if tool == "pytest" else "true"))
    done = subprocess.run([shutil.which("bash"), script], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, "browser tests" in done.stderr) == (1, not has_chromium)
