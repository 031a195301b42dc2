// Package hessian estimates the Hessian of a function from its values alone.
//
// An [Estimator] evaluates the function at x + μu for a few random directions u.
// The [Estimate] is a multiple of the identity plus one rank-one term for each
// direction, so it takes O(Md) memory for M directions in d dimensions, and no
// d×d matrix is formed unless d ≤ M or the caller copies it into one.
//
// What is estimated is the Hessian of the function smoothed at radius μ.
// [Exact] gives the true Hessian of a graph, to measure an estimate against.
//
// At a few queries in high dimension an estimate is noise, thousands of times
// further from the truth than the zero matrix is. Beating zero takes about
//
//	d(d+1)(½ + ‖∇f‖²/(μ²‖H‖²))
//
// queries. Compare [Estimate.StdErr] with [LowRank.Norm] before trusting one.
//
// The averaged baseline, query reuse and the inverse-gradient products follow
// Qiu, Hong, Xu and Shu, arXiv 2605.30960.
package hessian
