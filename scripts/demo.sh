#!/usr/bin/env bash
# Compares cross-entropy with the two founding methods on the digits. Arguments go to `noisyzoo compare`.
set -eo pipefail
source "$(dirname "$0")/setup.sh" ""
noisyzoo compare ce_digits foci_digits complementary_digits --noise symmetric:0.4 "$@"
