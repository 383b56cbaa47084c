#!/usr/bin/env bash
# Lints, checks types and runs the tests. Arguments go to pytest.
set -eo pipefail
source "$(dirname "$0")/setup.sh" "[dev]"
ruff check .
ruff format --check .
mypy
lint-imports --no-cache --no-logo
pytest --numprocesses 2 --dist worksteal "$@"
