// Package graph runs Gorgonia graphs, compiled.
//
// A [TapeMachine] and a [LispMachine] stand in for Gorgonia's, and a [Machine] is
// faster still. An [Objective] turns a loss node into per-sample losses and their
// gradients, as functions of a flat vector of weights.
//
// They take any graph of float32 or float64, add no node to it and write to none of
// its inputs. A Machine and an Objective allocate nothing on a step whose ops are all
// native. Any other op runs through its Do method, and Fallbacks names those that do.
//
// None is safe for concurrent use, nor are two of them on one graph.
package graph

// Float is the element type of a graph.
type Float interface{ float32 | float64 }
