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
pytest --numprocesses 2 --dist worksteal "$@"
