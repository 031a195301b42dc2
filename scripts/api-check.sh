#!/usr/bin/env bash
# Fails if a program written against the released API would no longer compile.
set -euo pipefail
cd "$(dirname "$0")/.."

released=209f7f6ad214845ff2fd3bf5e2c36ec7bed8dc80
apidiff_version=v0.0.0-20261211212107-2c960c75c82f
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

GOBIN=$work go install "golang.org/x/exp/cmd/apidiff@$apidiff_version"
git cat-file -e "$released" 2>/dev/null || git fetch -q origin "$released" # a shallow clone lacks it
mkdir "$work/released"
git archive "$released" | tar -x -C "$work/released"
(cd "$work/released" && "$work/apidiff" -m -w "$work/api" "$module")

# apidiff exits with 0 whatever it finds.
broken=$("$work/apidiff" -m -incompatible "$work/api" "$module")
[ -z "$broken" ] || { printf 'These changes break the released API:\n%s\n' "$broken"; exit 1; }
