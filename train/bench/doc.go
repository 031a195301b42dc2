// Package bench holds the benchmarks that span several packages: whole training
// steps beside Gorgonia's tape, scaling, and compilation. docs/performance.md
// gives their commands and results.
package bench
