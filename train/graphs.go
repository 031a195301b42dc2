package train

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/basinopt/basin/graph"
	"github.com/basinopt/basin/models"
)

// maxGraphs bounds the graphs that are kept besides the model's own. The one used longest ago makes way.
const maxGraphs = 128

// newCache returns a cache with room for so many programs of each graph that is kept.
func newCache[T graph.Float](perGraph int, opts ...graph.Option) *graph.Cache[T] {
	return graph.NewCache[T](perGraph*(maxGraphs+1), 0, opts...)
}

// graphs holds a model's own graph, and those that its Resize made for other shapes of batch.
// What the model has learnt lives in its own graph. The others borrow it each time they are used.
type graphs[T graph.Float] struct {
	base    *feed[T]
	resized []*resized[T] // the latest used is last
	splitter
}

type resized[T graph.Float] struct {
	*feed[T]
	length   int
	links    []link
	stateful bool // it has a BatchNorm
}

// A link has a node of a resized graph follow one of the model's own.
type link struct{ node, original *gorgonia.Node }

// show presents a batch to the graph of its shape, and returns that graph.
func (g *graphs[T]) show(data examples[T], b batch) (*feed[T], error) {
	if len(b.rows) == g.base.batch && b.length == data.length(g.base) {
		return g.base, data.show(g.base, b.rows)
	}
	r, err := g.find(len(b.rows), b.length)
	if err == nil && data.length(r.feed) != b.length {
		err = fmt.Errorf("it returned a model of length %d", data.length(r.feed))
	}
	if err == nil {
		err = r.borrow(g.base)
	}
	if err != nil {
		return nil, fmt.Errorf("train: Resize(%d, %d): %w", len(b.rows), b.length, err)
	}
	return r.feed, data.show(r.feed, b.rows)
}

func (g *graphs[T]) find(batch, length int) (r *resized[T], err error) {
	at := slices.IndexFunc(g.resized, func(r *resized[T]) bool { return r.batch == batch && r.length == length })
	if at >= 0 {
		r = g.resized[at]
		g.resized = slices.Delete(g.resized, at, at+1)
	} else if r, err = resize(g.base, batch, length); err != nil {
		return nil, err
	} else if len(g.resized) == maxGraphs {
		g.resized = slices.Delete(g.resized, 0, 1)
	}
	g.resized = append(g.resized, r)
	return r, nil
}

// keep returns to the model's own graph what a training step on f has left in f's.
func (g *graphs[T]) keep(f *feed[T]) error {
	if f == g.base || !g.resized[len(g.resized)-1].stateful {
		return nil
	}
	return copyStatistics(g.base, f)
}

func copyStatistics[T graph.Float](to, from *feed[T]) error {
	return graph.SetStatistics(to.model.Loss.Graph(), graph.Statistics(from.model.Loss.Graph()))
}

func (r *resized[T]) borrow(base *feed[T]) error {
	if err := follow(r.links); err != nil || !r.stateful {
		return err
	}
	return copyStatistics(r.feed, base)
}

func follow(links []link) error {
	for _, l := range links {
		if value := l.original.Value(); l.node.Value() != value {
			if err := gorgonia.Let(l.node, value); err != nil {
				return fmt.Errorf("cannot share %s: %w", l.node.Name(), err)
			}
		}
	}
	return nil
}

func resize[T graph.Float](base *feed[T], batch, length int) (*resized[T], error) {
	build := base.model.Resize
	if build == nil {
		build = func(batch, _ int) (*models.Model, error) { return base.model.Rebatch(batch) }
	}
	built, err := build(batch, length)
	if err != nil {
		return nil, err
	}
	if built == nil || built.Loss == nil || built.Loss.Dtype() != base.model.Loss.Dtype() {
		return nil, errors.New("it must return a model with a Loss of the same type")
	}
	links, weights, err := linksTo(base, built)
	if err != nil {
		return nil, err
	}
	model := *built
	model.Weights = weights
	if err := follow(links); err != nil {
		return nil, err
	}
	if _, err := checkModel(&model); err != nil {
		return nil, err
	}
	f := newFeed[T](&model)
	sameName := func(a, b placeholder[T]) bool {
		return a.node.Name() == b.node.Name() && a.node.Dtype() == b.node.Dtype()
	}
	switch {
	case !slices.EqualFunc(f.placeholders, base.placeholders, sameName) || f.inputs != base.inputs || (model.Mask == nil) != (base.model.Mask == nil):
		return nil, errors.New("it returned a model whose inputs, targets or Mask differ in name, type or order")
	case f.batch != batch:
		return nil, fmt.Errorf("it returned a model for batches of %d", f.batch)
	}
	return &resized[T]{f, length, links, len(graph.Statistics(model.Loss.Graph())) > 0}, nil
}

// linksTo pairs the variables of a resized model with those of the same name and shape in the model's own graph.
// It also returns those that stand for the weights being trained, in their order.
func linksTo[T graph.Float](base *feed[T], built *models.Model) (links []link, weights gorgonia.Nodes, err error) {
	originals, inputs := variables(base.model), variables(built)
	for _, w := range base.weights {
		twin := inputs[signature(w)]
		if twin == nil {
			return nil, nil, fmt.Errorf("the new graph lacks the weight %q of shape %v", w.Name(), w.Shape())
		}
		weights = append(weights, twin)
	}
	for _, key := range slices.Sorted(maps.Keys(inputs)) {
		n, original := inputs[key], originals[key]
		weight := slices.Contains(weights, n) || slices.Contains(built.Weights, n)
		switch {
		case weight && original == nil:
			return nil, nil, fmt.Errorf("the model's own graph lacks the weight %q of shape %v", n.Name(), n.Shape())
		case original == nil || original.Value() == nil:
		case weight || n.Value() == nil || n.Value() == original.Value() || reflect.DeepEqual(n.Value().Data(), original.Value().Data()):
			links = append(links, link{n, original})
		default:
			return nil, nil, fmt.Errorf("%q has another value than in the model's own graph; give it none to share that one, or another name to keep it apart", n.Name())
		}
	}
	return links, weights, nil
}

// variables returns the input nodes of a model's graph that take no data, by signature.
func variables(m *models.Model) map[string]*gorgonia.Node {
	found, data := map[string]*gorgonia.Node{}, fed(m)
	for _, n := range m.Loss.Graph().AllNodes() {
		if n.IsVar() && n != m.Mask && !slices.Contains(data, n) {
			found[signature(n)] = n
		}
	}
	return found
}

func signature(n *gorgonia.Node) string { return fmt.Sprint(n.Name(), n.Shape(), n.Dtype()) }
