#!/usr/bin/env bash
# Makes every figure that the docs mark "not measured". Needs one CUDA GPU and about two hours.
# Finished runs are skipped, so it can be stopped and started again. Name parts to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${OUT:-runs/gpu}
mkdir -p "$out"

train() { python -m noisyzoo train "$1" --out "$out/$2" --resume "${@:3}"; }
compare() { python -m noisyzoo compare "${@:2}" --out "$out/$1"; }

for part in ${@:-tests checkpoints auto speed table}; do
    case $part in
    tests) python -m pytest tests/test_graph.py ;;
    checkpoints)
        for recipe in foci_cifar10 complementary_cifar10 foci_cifar100 ce_cifar10; do train $recipe $recipe; done
        ;;
    auto)
        train auto_cifar10 auto_cifar10_worst --noise human:worst
        train auto_cifar100 auto_cifar100_pair --noise pair:0.4
        ;;
    speed)
        python benchmarks/speed.py loop
        python benchmarks/speed.py loop --recipe complementary_mixup_cifar10
        python benchmarks/speed.py strategies --set compile=off
        python benchmarks/speed.py samples
        python benchmarks/speed.py jpeg --set compile=off
        for jobs in 1 4; do time compare "jobs$jobs" foci_cifar10 --epochs 10 --seeds 4 --jobs $jobs; done
        ;;
    table)
        compare table {ce,active_bias,coteaching,selfie,foci}_cifar10
        compare eval_scoring foci_cifar100 --set scoring=eval
        ;;
    *) echo "Unknown part $part: choose from tests, checkpoints, auto, speed and table." >&2 && exit 2 ;;
    esac 2>&1 | tee "$out/$part.log"
done
