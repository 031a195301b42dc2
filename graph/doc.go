// Package graph runs Gorgonia graphs, compiled.
//
// A [TapeMachine] and a [LispMachine] stand in for Gorgonia's, and a [Machine] is
// faster still. An [Objective] turns a loss node into per-sample losses and their
// gradients, as functions of a flat vector of weights. [Grad] builds gradients that they
// can differentiate again.
//
// They take any graph of float32 or float64, add no node to it and write to none of
// its inputs. A Machine and an Objective allocate nothing on a step whose ops are all
// native. Any other op runs through its Do method, and Fallbacks names those that do.
//
// Each is for one goroutine at a time. Once two have entered it at once, every call returns an
// error. Two of them on one graph share its nodes, so they must not run at once either.
// A [Function] evaluates a node on any number of rows, and is the one type here that
// goroutines may share.
package graph

// Float is the element type of a graph.
type Float interface{ float32 | float64 }
