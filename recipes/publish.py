"""The same as `noisyzoo publish`, from a checkout."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from noisyzoo.cli import main

if __name__ == "__main__":
    main(["publish", *sys.argv[1:]])
