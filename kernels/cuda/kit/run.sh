#!/usr/bin/env bash
# Checks and times Tadpole on this machine's GPU, within 8 minutes. It needs no Go and no network.
# --quick runs few cases and the small benchmark, to try the kit itself.
set -uo pipefail

if [[ $# -lt 1 || $# -gt 2 || $1 == -* || ${2---quick} != --quick ]]; then
	echo "usage: $0 RESULTS_FOLDER [--quick]" >&2
	exit 2
fi
kit=$(cd "$(dirname "$0")" && pwd) out=$1
mkdir -p "$out" || exit
cases=300 small=()
if [[ ${2-} ]]; then
	cases=3 small=(--small)
fi

deadline=465 status=0
table=$out/summary.txt
: >"$table"

row() { printf '%-22s %s\n' "$1" "$2" >>"$table"; }

# step NAME SECONDS COMMAND... runs a command for at most that long, and never past the deadline.
# Its output goes to NAME, and its errors to NAME.log.
step() {
	local name=$1 limit=$2 start=$SECONDS verdict
	shift 2
	if ((limit > deadline - start)); then limit=$((deadline - start)); fi
	if ((limit <= 0)); then
		row "$name" "FAILED: no time was left"
		status=1
		return 1
	fi
	echo "$name: $*" >&2
	timeout --kill-after=5 "$limit" "$@" >"$out/$name" 2>"$out/$name.log"
	case $? in
	0) verdict=ok ;;
	124 | 137) verdict="FAILED: out of time" ;;
	*) verdict="FAILED: $(cat "$out/$name" "$out/$name.log" | tail -n 1 | cut -c 1-160)" ;;
	esac
	[[ -s $out/$name.log ]] || rm "$out/$name.log"
	if grep -qs 'Device not supported' "$out/$name"; then
		row "$name" "skipped: compute-sanitizer does not support this machine"
		return
	fi
	row "$name" "$verdict ($((SECONDS - start)) s)"
	[[ $verdict == ok ]] || status=1
	[[ $verdict == ok ]]
}

# shares prints each workload of a benchmark's JSON as a rate and a share of its ceiling.
shares() {
	tr -d ' \t\n"' <"$1" | awk -v RS='}' -F '[{,]' '
		{ split("", v); for (i = 1; i <= NF; i++) { split($i, pair, ":"); v[pair[1]] = pair[2] } }
		v["seconds"] > 0 {
			printf "  %-32s %-5s %8.1f GB/s %4.0f%% of the ceiling\n", v["name"], v["device"], v["bytes"] / v["seconds"] / 1e9,
				100 * v["ceiling_seconds"] / v["seconds"]
		}' >>"$table"
}

# A software renderer's times are not a GPU's, so it serves only to try the kit.
has_gl() {
	grep -qs '^gl:0  *available' "$out/devices-gl.txt" &&
		{ [[ ${small[*]} ]] || ! grep -q '^gl:0.*software renderer' "$out/devices-gl.txt"; }
}

check_gl() {
	step parity-gl.txt 150 "$kit/tadpole-gl" parity --device gl --cases "$cases" --seed 3
	step bench-gl.json 150 "$kit/tadpole-gl" bench --device gl --json "${small[@]}" && shares "$out/bench-gl.json"
}

finish() {
	grep -hv 'this build has no OpenGL' "$out"/devices*.txt "$table"
	exit "$status"
}

if command -v nvidia-smi >/dev/null; then timeout 10 nvidia-smi >"$out/nvidia-smi.txt" 2>&1; fi
step devices.txt 20 "$kit/tadpole" devices
# A host with no libEGL cannot start this binary, and that is no failure.
if [[ -x $kit/tadpole-gl ]]; then timeout 20 "$kit/tadpole-gl" devices 2>&1 | grep -v -e '^cpu' -e '^cuda' >"$out/devices-gl.txt"; fi
if ! grep -q '^cuda:0  *available' "$out/devices.txt"; then
	if has_gl; then
		row cuda "skipped: there is only OpenGL"
		check_gl
	else
		row cuda "FAILED: there is no usable GPU"
		status=1
	fi
	finish
fi

step parity-purego.txt 70 "$kit/tadpole" parity --device cuda --cases "$cases" --seed 1
if [[ -x $kit/tadpole-cu ]]; then
	step parity-cu.txt 60 "$kit/tadpole-cu" parity --device cuda --cases "$cases" --seed 2
else
	row parity-cu.txt "skipped: the kit was built without cuda.h"
fi
step kernels.txt 50 "$kit/cuda.test" -test.v -test.run 'EveryKernel|InChunks|Queued' -cases "$cases" \
	-test.bench Queued -test.benchtime 2048x &&
	awk '/^BenchmarkQueued.*ns\/op/ { printf "  a queued call takes %.1f microseconds of host time\n", $3 / 1000 }' "$out/kernels.txt" >>"$table"

for tool in memcheck racecheck; do
	if command -v compute-sanitizer >/dev/null; then
		step "$tool.txt" 45 compute-sanitizer --tool "$tool" --error-exitcode 1 "$kit/cuda.test" -test.run EveryKernel
	else
		row "$tool.txt" "skipped: compute-sanitizer is not on PATH"
	fi
done

step bench-cuda.json 150 "$kit/tadpole" bench --device cuda --json "${small[@]}" && shares "$out/bench-cuda.json"
if [[ -x $kit/race && -z ${small[*]} ]] && timeout 10 python3 -c 'import numpy' 2>/dev/null; then
	step peers.txt 150 "$kit/race" -device cuda -python python3 -out "$out/peers"
else
	row peers.txt "skipped: they need a full run, python3 with NumPy, and the race program"
fi
if has_gl; then check_gl; fi
finish
