package catalog

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/basinopt/basin/datasets"
	"github.com/basinopt/basin/internal/kernel"
	"github.com/basinopt/basin/internal/random"
	"github.com/basinopt/basin/models"
	"github.com/basinopt/basin/train"
)

// recommenderProblems train tables of which a batch meets only a few rows.
func recommenderProblems() []problemEntry {
	return []problemEntry{
		{
			Entry: Entry{Name: "factorization", Help: "predict the unseen entries of a noisy matrix of low rank, with factors that are too wide", Settings: []Setting{
				integer("n", 60, 5, 5000, "rows, and columns"),
				integer("rank", 3, 1, 1000, "of the truth"),
				integer("width", 16, 1, 1000, "of the factors"),
				number("seen", 0.35, 0.05, 0.8, "share of the entries to train on; a tenth validate, and the rest test"),
				number("noise", 0.3, 0, 100, "deviation of the noise on an entry whose own is 1"),
				boolean("biases", "give the model a bias for each row, each column and the whole, which the truth lacks"),
				batchSetting(64), precisionSetting()}},
			make: byPrecision(factorization[float32], factorization[float64]),
		},
		{
			Entry: Entry{Name: "clicks", Help: "give the probability that a user clicks on an item, from embeddings of ids that are mostly rare", Settings: []Setting{
				integer("users", 500, 2, 1_000_000, "the kth is 1/k times as frequent as the first"),
				integer("items", 200, 2, 1_000_000, "likewise"),
				integer("width", 8, 1, 1000, "of an embedding"),
				integer("rows", 40_000, 20, 10_000_000, "to train on; a tenth as many validate"),
				batchSetting(64), precisionSetting()}},
			make: byPrecision(clicks[float32], clicks[float64]),
		},
	}
}

// lowRank returns the entries of a random matrix of that rank. Their deviation is 1.
func lowRank(rows, columns, rank int, seed uint64) func(row, column int) float64 {
	deviation := math.Pow(float64(rank), -0.25)
	left, right := normals[float64](rows*rank, deviation, seed, "left truth"), normals[float64](columns*rank, deviation, seed, "right truth")
	return func(row, column int) float64 { return floats.Dot(left[row*rank:][:rank], right[column*rank:][:rank]) }
}

func factorization[T kernel.Float](v values, _ *Model) (*Problem, error) {
	n, batch := v.int("n"), v.int("batch")
	p := &Problem{Steps: 3000, Metric: train.Metric{Name: "rmse", Measure: (*train.Evaluator).RMSE}, Loss: SquaredError, presets: rates(0.3, 0.03, 0.002)}
	// Steps that treat all directions alike fill the spare ranks with noise, unless they are long.
	maps.Copy(p.presets, map[string]string{"muon": "rate=0.2,decay=cosine", "soap": "rate=0.05,decay=cosine", "lion": "rate=0.003,decay=cosine"})
	p.New = func(seed uint64) (*Instance, error) {
		data := random.Named(seed, "data")
		truth := lowRank(n, n, v.int("rank"), data)
		users, items := make(datasets.Values[int], n*n), make(datasets.Values[int], n*n)
		ratings := datasets.Values[float64](normals[float64](n*n, v.float("noise"), data, "noise"))
		for i := range ratings {
			users[i], items[i] = i/n, i%n
			ratings[i] += truth(i/n, i%n)
		}
		training, validation, test, splitErr := datasets.Fields{"user": users, "item": items, "rating": ratings}.Split(0.1, 0.9-v.float("seen"), data)
		model, err := models.NewFactorization[T](models.Recommender{Users: n, Items: n, Width: v.int("width")}, v.bool("biases"), batch, random.Named(seed, "start"))
		if err := cmp.Or(splitErr, err); err != nil {
			return nil, err
		}
		return onFields(p, model, training, validation, test, 2, seed), nil
	}
	return p, nil
}

func clicks[T kernel.Float](v values, _ *Model) (*Problem, error) {
	r, rows := models.Recommender{Users: v.int("users"), Items: v.int("items"), Width: v.int("width")}, v.int("rows")
	if err := checkSize("the model", r.Users+r.Items, r.Width); err != nil {
		return nil, err
	}
	p := &Problem{Steps: 2000, Metric: train.Metric{Name: "log-loss", Measure: (*train.Evaluator).LogLoss}, Loss: CrossEntropy, presets: rates(2, 0.3, 0.012)}
	p.New = func(seed uint64) (*Instance, error) {
		model, err := models.NewClickModel[T](r, 16, v.int("batch"), random.Named(seed, "start"))
		if err != nil {
			return nil, err
		}
		draw := clickLog(r, random.Named(seed, "data"))
		return onFields(p, model, draw(rows), draw(rows/10), draw(testRows), 2, seed), nil
	}
	return p, nil
}

// clickLog returns a function that draws further rows. A click's log odds are the sum of
// the user's readiness, the item's appeal and a match of rank 2 between the two.
func clickLog(r models.Recommender, seed uint64) func(rows int) datasets.Fields {
	readiness, appeal := normals[float64](r.Users, 0.7, seed, "readiness"), normals[float64](r.Items, 0.7, seed, "appeal")
	match, rng := lowRank(r.Users, r.Items, 2, seed), rand.New(rand.NewPCG(random.Named(seed, "rows"), 0))
	// An id whose logarithm is uniform follows Zipf's law.
	zipf := func(ids int) int { return min(int(math.Pow(float64(ids+1), rng.Float64())), ids) - 1 }
	return func(rows int) datasets.Fields {
		users, items, clicked := make(datasets.Values[int], rows), make(datasets.Values[int], rows), make(datasets.Values[int], rows)
		for i := range rows {
			users[i], items[i] = zipf(r.Users), zipf(r.Items)
			if rng.Float64() < sigmoid(readiness[users[i]]+appeal[items[i]]+match(users[i], items[i])-1.5) {
				clicked[i] = 1
			}
		}
		return datasets.Fields{"user": users, "item": items, "click": clicked}
	}
}
