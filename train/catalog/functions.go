package catalog

import (
	"math"

	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

// A landscape is a test function with what its presets need to know of it.
type landscape struct {
	function func(seed uint64) *models.Function
	// The largest and the mean curvature met from a standard normal start, roughly.
	largest, mean float64
}

// functionProblems are the test functions. They have no data, and start standard normal.
func functionProblems() []problemEntry {
	condition := number("condition", 1e4, 1, 1e12, "largest curvature over the smallest")
	plain := func(function func(d int) *models.Function, largest, mean float64) func(values) landscape {
		return func(v values) landscape {
			return landscape{func(uint64) *models.Function { return function(v.int("d")) }, largest, mean}
		}
	}
	ellipsoid := func(function func(d int, condition float64, seed uint64) *models.Function) func(values) landscape {
		return func(v values) landscape {
			c := v.float("condition")
			return landscape{func(seed uint64) *models.Function { return function(v.int("d"), c, seed) }, c, c / (1 + math.Log(c))}
		}
	}
	return []problemEntry{
		functionProblem("quadratic", "minimise ½‖x‖²", plain(func(d int) *models.Function { return models.Ellipsoid(d, 1) }, 1, 1)),
		functionProblem("ellipsoid", "a badly scaled quadratic",
			ellipsoid(func(d int, c float64, _ uint64) *models.Function { return models.Ellipsoid(d, c) }), condition),
		functionProblem("rotated-ellipsoid", "the ellipsoid, rotated at random", ellipsoid(models.RotatedEllipsoid), condition),
		functionProblem("rosenbrock", "a long curved valley", plain(models.Rosenbrock, 10_000, 1000)),
		functionProblem("levy", "Levy's function, with many local minima", plain(models.Levy, 10, 1)),
		functionProblem("ackley", "a rippled funnel", func(v values) landscape {
			return plain(models.Ackley, 100/v.float("d"), 10/v.float("d"))(v)
		}),
		functionProblem("styblinski-tang", "a double well in each variable", plain(models.StyblinskiTang, 100, 35)),
	}
}

func functionProblem(name, help string, describe func(values) landscape, own ...Setting) problemEntry {
	precision := choice("precision", "of the variables", "float64", "float32")
	return problemEntry{
		Entry: Entry{name, help, append(own, integer("d", 100, 1, 10_000_000, "variables"), precision)},
		make: func(v values, _ *Model) (*Problem, error) {
			l, build := describe(v), inPrecision(v, models.NewFunction[float32], models.NewFunction[float64])
			p := &Problem{Steps: 10_000, Metric: train.Metric{Name: "value", Measure: (*train.Evaluator).Loss}}
			p.presets = rates(1/l.largest, 1/l.largest, 0.1)
			for _, solver := range []string{"zovh", "zoar", "zoo", "mezo", "hizoo"} {
				p.presets[solver] = "raw-rate=" + formatNumber(1/(l.mean*(v.float("d")+2)))
			}
			p.New = func(seed uint64) (*Instance, error) {
				model, err := build(l.function(random.Named(seed, "data")), random.Named(seed, "start"))
				if err != nil {
					return nil, err
				}
				return &Instance{Task: &train.Task{Model: model, Metric: p.Metric, Seed: seed}, Features: v.int("d")}, nil
			}
			// Building it once refuses a size that cannot work before any trial starts.
			_, err := p.New(0)
			return p, err
		},
	}
}
