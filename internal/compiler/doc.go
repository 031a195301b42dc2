// Package compiler turns Gorgonia graphs into flat lists of kernel calls over
// buffers allocated once.
//
// The front end reads Gorgonia's ops (inspect.go), lowers them to a few kinds
// of instruction (lower*.go), finds the per-sample losses under a cost (cost.go)
// and chains Gorgonia's derivative rules (derive.go). The passes in pass*.go
// rewrite the instructions, and run*.go binds each one to a kernel. [CompileLoss]
// and [CompileWhole] are the two ways in.
//
// Every instruction yields a dense row-major buffer and reads strided views of
// earlier ones, so a reshape, transpose, slice or broadcast costs nothing unless
// its reader cannot follow the strides.
package compiler
