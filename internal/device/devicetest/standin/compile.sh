#!/bin/sh
# compile.sh STEM LIBRARY builds the kernels in STEM.cc as LIBRARY. They report each access of memory to the stand-in,
# under names of its own, since Go's race detector has the usual ones.
set -e
here=$(dirname "$0")
trap 'rm -f "$1.cc" "$1.s"' EXIT
g++ -std=c++17 -O1 -fPIC -fvisibility=hidden -fno-exceptions -ffp-contract=off -fno-strict-aliasing -Werror=narrowing \
	-fsanitize=thread --param tsan-instrument-func-entry-exit=0 -include "$here/cuda_on_host.h" -S -o "$1.s" "$1.cc"
sed 's/__tsan_/host_/g' "$1.s" | g++ -shared -nostdlib -o "$1" -x assembler - -x none "$here/standin.so"
mv "$1" "$2"
