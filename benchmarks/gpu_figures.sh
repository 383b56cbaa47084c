#!/usr/bin/env bash
# The GPU's figures as a queue, most valuable first. --help lists the options.
exec python "$(dirname "$0")/gpu_queue.py" "$@"
