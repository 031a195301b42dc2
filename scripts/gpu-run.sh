#!/usr/bin/env bash
# Runs basin's tests, compute-sanitizer and the timings beside PyTorch on this machine's GPU, within nine minutes.
# It needs the driver, CUDA's toolkit, and python3 with torch, transformers and peft. The logs go to "logs" beside it.
# Arguments go to the timings. With BASIN_TEST_GPU=emulated and --rehearse it tries itself with no card.
set -uo pipefail
here=$(dirname "$(realpath "$0")")
logs=$here/logs
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
mkdir -p "$logs" && tar -C "$tree" -xJf "$here/checks.tar.xz" || exit 1
export BASIN_TEST_GPU=${BASIN_TEST_GPU:-card} HF_HUB_OFFLINE=1 PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
unset BASIN_TEST_CUDA

names=() jobs=() failed=0
# start NAME PACKAGE COMMAND... runs a check beside the others.
start() {
	(cd "$tree/$2" && exec timeout -k 5 110 "${@:3}") >"$logs/$1.log" 2>&1 &
	names+=("$1") jobs+=($!)
}

start device internal/device ./test -test.v
while read -r package; do
	start "${package//\//-}" "$package" ./test -test.v -test.run OnGPU
done < <(cd "$tree" && find . -name test -type f -printf '%h\n' | cut -c3- | grep -vxE 'internal/device|train/bench')
if [ "$BASIN_TEST_GPU" = card ]; then
	kernels='Test(Ops|Long.*|Frozen.*|Attention.*|Decoding|ATable)OnGPU'
	for tool in memcheck racecheck synccheck; do
		start "$tool-graph" graph compute-sanitizer --tool "$tool" --error-exitcode 1 ./test -test.v -test.run "$kernels"
	done
	start memcheck-solvers solvers compute-sanitizer --tool memcheck --error-exitcode 1 ./test -test.v -test.short -test.run OnGPU
fi
for i in "${!jobs[@]}"; do
	wait "${jobs[i]}"
	status=$? passes=$(grep -c '^--- PASS' "$logs/${names[i]}.log")
	if ((status == 0 && passes > 0)); then
		echo "ok    ${names[i]}: $passes tests"
	else
		echo "FAIL  ${names[i]}: $( ((status == 124)) && echo "out of time" || echo "status $status"); see $logs/${names[i]}.log"
		failed=1
	fi
done

# The timings have the card to themselves.
timeout -k 5 $((530 - SECONDS)) python3 -u "$tree/scripts/gpu_speed.py" "$tree/train/bench/test" "$@" 2>"$logs/speed-errors.log" | tee "$logs/speed.log" || {
	echo "FAIL  the timings failed or ran out of time; see $logs/speed-errors.log, and choose parts with --only"
	failed=1
}
exit "$failed"
