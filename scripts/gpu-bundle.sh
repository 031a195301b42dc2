#!/usr/bin/env bash
# Packs the checks that need a real GPU into FOLDER, to copy to a machine that has one. FOLDER/run runs them there.
# Set GOARCH=arm64 for such a machine. Needs Go and xz.
set -euo pipefail
[ $# = 1 ] || { echo "usage: $0 FOLDER" >&2; exit 2; }
mkdir -p -- "$1"
folder=$(realpath -- "$1")
[ -z "$(ls -A "$folder")" ] || { echo "$1 is not empty" >&2; exit 1; }
cd "$(dirname "$0")/.."
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

# Each binary lies in its package's folder, where it finds its test data.
mapfile -t packages < <(grep -rlE '^func Test\w+OnGPU\(' --include='*_test.go' . | xargs dirname | sort -u)
for package in ./internal/device ./train/bench "${packages[@]}"; do
	CGO_ENABLED=0 GOOS=linux go test -c -vet=off -trimpath -ldflags='-s -w' -o "$tree/$package/test" "$package"
done
find . -name testdata -prune -exec cp -r --parents {} "$tree" \;
cp --parents scripts/gpu_speed.py scripts/peers_torch.py "$tree"
# The binaries have much in common, which a window of this size finds.
tar -C "$tree" -c . | xz --lzma2=preset=1,dict=64MiB >"$folder/checks.tar.xz"
cp scripts/gpu-run.sh "$folder/run"
echo "$1 holds $(du -sm "$folder" | cut -f1) MB. Copy it to the machine with the GPU, and start its run there."
