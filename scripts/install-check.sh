#!/usr/bin/env bash
# Installs the command and imports the library as a user would, from outside the checkout: once from a git URL
# and once from a module zip, both made here from the last commit. Then runs the main job from each.
# The module cache is the usual one, so that the build cache stays warm; it gains two versions of basin.
set -euo pipefail

root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
module=$(cd "$root" && go list -m)
commit=$(git -C "$root" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export GOWORK=off GONOSUMDB=$module

fail() {
	echo "install-check: $*" >&2
	exit 1
}

# check NAME VERSION installs that version in a folder of its own and uses it.
check() {
	mkdir -p "$work/$1/user" && cd "$work/$1"
	echo "== $1: the command"
	GOBIN=$PWD go install "$module/cmd/basin@$2"
	./basin compare --problem digits --solver powerhp --solver adam --steps 300 --trials 2 --json >compare.json
	[ "$(grep -cE '"mean":0\.[89]' compare.json)" = 2 ] || fail "compare gave $(cat compare.json)"
	cp "$root/examples/ownmodel/rents.csv" .
	./basin train --data rents.csv --target district --steps 1000 --out model
	./basin predict model --data rents.csv >predictions.csv
	[ "$(grep -cE '^(Centre|Harbour|Hill|Outskirts),' predictions.csv)" = 300 ] || fail "predict gave $(head -3 predictions.csv)"

	echo "== $1: the library"
	cd user
	cp "$root/scripts/testdata/user.go" main.go
	go mod init example.com/user
	go get "$module/solvers@$2"
	go run .
	linked=$(go list -deps .)
	if grep -E 'gonum.org/v1/plot|yaml|spf13|models/language|regexp2|memlimit' <<<"$linked"; then
		fail "a program that imports only solvers links the packages above"
	fi
}

git init --quiet --bare --initial-branch=main "$work/basin.git"
git -C "$work/basin.git" fetch --quiet --update-shallow "$root" HEAD:refs/heads/main
(
	export GONOPROXY=${module%/*} GIT_ALLOW_PROTOCOL=file
	export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/basin.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
	check git "$commit"
)

# A module zip leaves out the modules nested in it.
version=v0.0.0-zip.g${commit:0:12}
versions=$work/proxy/$module/@v
mkdir -p "$versions"
nested=()
while read -r file; do nested+=(":(exclude)${file%/go.mod}"); done < <(git -C "$root" ls-files '*/go.mod')
git -C "$root" archive --format=zip --prefix="$module@$version/" --output="$versions/$version.zip" HEAD -- . ${nested[@]+"${nested[@]}"}
git -C "$root" show HEAD:go.mod >"$versions/$version.mod"
echo "{\"Version\":\"$version\"}" >"$versions/$version.info"
echo "$version" >"$versions/list"
(
	GOPROXY=file://$work/proxy,$(go env GOPROXY)
	export GOPROXY GONOPROXY=none
	check zip "$version"
)
echo "install-check: ok"
