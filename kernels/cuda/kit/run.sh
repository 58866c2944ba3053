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
cases=300 elements=0 small=()
if [[ ${2-} ]]; then
	cases=3 elements=20000 small=(--small)
fi

deadline=460 status=0
table=$out/summary.txt
: >"$table"

row() { printf '%-22s %s\n' "$1" "$2" >>"$table"; }

# step NAME SECONDS COMMAND... runs a command for at most that long, and never past the deadline.
# Its output goes to NAME, and its errors to NAME.log. With late set, running out of time gives that
# verdict and is no failure.
step() {
	local name=$1 limit=$2 start=$SECONDS verdict
	shift 2
	if ((limit > deadline - start)); then limit=$((deadline - start)); fi
	echo "$name: $*" >&2
	if ((limit > 0)); then timeout --kill-after=5 "$limit" "$@"; else (exit 124); fi >"$out/$name" 2>"$out/$name.log"
	case $? in
	0) verdict=ok ;;
	124 | 137) verdict=${late:-FAILED: out of time} ;;
	*) verdict="FAILED: $(cat "$out/$name" "$out/$name.log" | grep -vx FAIL | tail -n 1 | cut -c 1-160)" ;;
	esac
	[[ -s $out/$name.log ]] || rm "$out/$name.log"
	if grep -q 'Device not supported' "$out/$name"; then
		verdict="skipped: compute-sanitizer does not support this machine"
	elif grep -q -e '--- SKIP' "$out/$name"; then
		verdict="FAILED: a test found no GPU"
	fi
	row "$name" "$verdict ($((SECONDS - start)) s)"
	[[ $verdict != FAILED* ]] || status=1
	[[ $verdict == ok ]]
}

# shares prints a row for each workload of a benchmark's JSON.
shares() {
	tr -d ' \t\n"' <"$1" | awk -v RS='}' -F '[{,]' '
		function share(time, ceiling) { return v[time] > 0 ? sprintf("%.0f%%", 100 * v[ceiling] / v[time]) : "" }
		BEGIN { printf format = "  %-28s %13s %12s %22s %12s\n", "", "resident GB/s", "of the copy", "host data, of the link", "queueing, us" }
		{ split("", v); for (i = 1; i <= NF; i++) { split($i, pair, ":"); v[pair[1]] = pair[2] } }
		v["seconds"] > 0 {
			printf format, v["name"], sprintf("%.1f", v["bytes"] / v["seconds"] / 1e9), share("seconds", "ceiling_seconds"),
				share("host_seconds", "host_ceiling_seconds"), sprintf("%.1f", v["queue_seconds"] * 1e6)
		}' >>"$table"
}

# queueing prints the result of BenchmarkQueued.
queueing() { awk '/^BenchmarkQueued.*ns\/op/ { printf "  a queued call takes %.1f microseconds of host time\n", $3 / 1000 }' "$1" >>"$table"; }

# race NAME SECONDS FLAG... times peers. One that is cut short has its finished rows in the log.
race() {
	late="cut short: see $1.txt.log" step "$1.txt" "$2" "$kit/race" -device cuda -python python3 -out "$out/$1" "${@:3}" &&
		sed -n 's/^Geometric mean/  &/p' "$out/$1.txt" | tr -d '*' >>"$table"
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
tests=(-test.v -cases "$cases" -test.bench Queued -test.benchtime 2048x)
if [[ -x $kit/cuda-cu.test ]]; then
	step parity-cu.txt 60 "$kit/cuda-cu.test" "${tests[@]}" -test.run 'Parity$' -seed 2 -elements "$elements" && queueing "$out/parity-cu.txt"
else
	row parity-cu.txt "skipped: the kit was built without cuda.h"
fi
step kernels.txt 50 "$kit/cuda.test" "${tests[@]}" -test.run 'EveryKernel|InChunks|Queued' && queueing "$out/kernels.txt"

for tool in memcheck racecheck; do
	if command -v compute-sanitizer >/dev/null; then
		step "$tool.txt" 45 compute-sanitizer --tool "$tool" --error-exitcode 1 "$kit/cuda.test" -test.v -test.run EveryKernel
	else
		row "$tool.txt" "skipped: compute-sanitizer is not on PATH"
	fi
done

step bench-cuda.json 150 "$kit/tadpole" bench --device cuda --json "${small[@]}" && shares "$out/bench-cuda.json"
[[ ${small[*]} ]] || late="cut short" step long.txt 90 "$kit/cuda.test" -test.v -test.failfast -test.run 'Parity$' -cases 1 -long
if has_gl; then check_gl; fi
if [[ -z ${small[*]} ]] && timeout 10 python3 -c 'import numpy' 2>/dev/null; then
	race peers 150 -peers torch,cupy,jax
	# torch.compile takes seconds over each workload, so it gets the time that is left.
	if grep -qs 'Peers:.*PyTorch' "$out/peers.txt"; then race peers-compiled "$deadline" -peers torch.compile -parts large; fi
else
	row peers.txt "skipped: they need a full run, and python3 with NumPy"
fi
finish
