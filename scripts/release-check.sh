#!/usr/bin/env bash
# Runs each release's example programs and Example functions against this checkout, from a module of their own.
# They get the changelog's upgrade steps, which are in scripts/testdata/upgrade.sed, and no other edit.
# Arguments go to "go test".
set -euo pipefail
shopt -s globstar nullglob
cd "$(dirname "$0")/.."

releases=(bfb62faf1f56f90ac57be6aeb32fb8b03c6a6ef1 209f7f6ad214845ff2fd3bf5e2c36ec7bed8dc80) # the newest first
root=$PWD
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
user=$work/user

# take FOLDER NAME adds a folder to the module, unless a newer release has the same.
take() {
	for newer in "$user"/*/"$2"; do
		if diff -rq "$1" "$newer" >/dev/null 2>&1; then return; fi
	done
	mkdir -p "$(dirname "$user/$release/$2")"
	cp -r "$1" "$user/$release/$2"
}

for release in "${releases[@]}"; do
	git cat-file -e "$release" 2>/dev/null || git fetch -q --unshallow
	old=$work/$release
	mkdir "$old"
	git archive "$release" | tar -x -C "$old"
	for program in "$old"/examples/*/; do
		take "$program" "examples/$(basename "$program")"
	done
	for file in "$old"/**/example*_test.go "$old"/**/*_example_test.go; do
		package=$(dirname "${file#"$old"/}")
		mkdir -p "$old.functions/${package//\//-}"
		cp "$file" "$old.functions/${package//\//-}"
	done
	for package in "$old.functions"/*/; do
		take "$package" "$(basename "$package")"
	done
	(cd "$old" && cp --parents examples/*/*.csv "$user/$release") # an Example function reads one
done

cd "$user"
sed -i -E -f "$root/scripts/testdata/upgrade.sed" ./**/*.go
cp "$root/go.mod" "$root/go.sum" .
go mod edit -module example.com/released -require "$module@v0.0.0" -replace "$module=$root"
GOWORK=off go test -vet=off "$@" ./...
