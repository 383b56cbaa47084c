#!/usr/bin/env bash
# Lints, checks types and runs the tests. Arguments go to pytest.
set -eo pipefail
source "$(dirname "$0")/setup.sh" "[dev]"
ruff check .
ruff format --check .
mypy
lint-imports --no-cache --no-logo
if command -v npm >/dev/null; then
    npm ci --silent
    npm test --silent
else
    echo "Without npm, the review page's script is neither type-checked nor tested by itself." >&2
fi
if ! command -v chromium >/dev/null; then
    # Said last, where pytest's output does not bury it.
    trap 'echo "The browser tests of the review page were left out, since there is no chromium on the PATH." >&2' EXIT
fi
pytest --numprocesses 2 --dist worksteal "$@"
