#!/bin/sh
# Summarizes, bit-packs and one-hot encodes the digits. Usage: demo.sh TADPOLE OUTPUT_DIR
set -eu
binary=$1 out=$2 data=$(dirname "$0")
mkdir -p "$out"

tadpole() {
	printf '\n$ tadpole %s\n' "$*"
	"$binary" "$@"
}

tadpole stats "$data/digits.npy"
tadpole stats "$data/digits.npy" --axes 0 -o "$out/stats.npz"
tadpole bitpack "$data/digits.npy" --center -o "$out/codes.npy"
tadpole onehot "$data/digit-labels.npy" --depth 10 -o "$out/onehot.npy"
tadpole info "$data/digits.npy" "$out/codes.npy" "$out/onehot.npy"
printf '\nInstruction set: %s\n' "$("$binary" devices | sed -n 's/^cpu  *available  *//p')"
