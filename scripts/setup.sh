# Sourced by the other scripts: makes .venv, installs the checkout with the extras in $1, and activates it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -d .venv ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate
stamp=".venv/installed$1"
if ! cmp -s pyproject.toml "$stamp"; then
    echo "Installing noisyzoo and its dependencies into .venv. PyTorch takes a few minutes." >&2
    python -m pip install --quiet --editable ".$1"
    cp pyproject.toml "$stamp"
fi
