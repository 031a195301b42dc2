package datasets

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Split deals the rows at random into a training, a validation and a test set, which are copies.
// The last two get the given fractions of the rows; a fraction of 0 gives a nil set.
// Classes keep their proportions in each part, and every class has a row in the training set.
func (s *Set[T]) Split(validationFraction, testFraction float64, seed uint64) (train, validation, test *Set[T], err error) {
	if err := s.Check(); err != nil {
		return nil, nil, nil, err
	}
	var labels []T
	if s.Classes > 0 {
		labels = s.Y
	}
	parts, err := splitRows(s.Rows(), labels, nil, validationFraction, testFraction, seed)
	return s.pick(parts[0]), s.pick(parts[1]), s.pick(parts[2]), err
}

// splitRows returns the training, validation and test rows, each in ascending order.
// labels holds each row's class, or is nil for a split without strata.
// copies holds the first row that each must stay with, which is of its class, or is nil.
func splitRows[L Float | int | int32](rows int, labels []L, copies []int32, validation, test float64, seed uint64) (parts [3][]int, err error) {
	if !(validation >= 0 && test >= 0 && validation+test < 1) {
		return parts, fmt.Errorf("datasets: validation and test fractions of %v and %v leave nothing to train on", validation, test)
	}
	order := rand.New(rand.NewPCG(seed, splitStream)).Perm(rows)
	var later map[int][]int // by the first of their group
	if copies != nil {
		later = map[int][]int{}
		for row, first := range copies {
			if int(first) != row {
				later[int(first)] = append(later[int(first)], row)
			}
		}
		order = slices.DeleteFunc(order, func(row int) bool { return int(copies[row]) != row })
	}
	class := func(row int) int {
		if labels == nil {
			return 0
		}
		return int(labels[row])
	}
	slices.SortStableFunc(order, func(a, b int) int { return class(a) - class(b) })

	// Each row goes to the part furthest behind its share, so rounding never adds up from class to class.
	share := [3]float64{1 - validation - test, validation, test}
	dealt := 0
	for i, row := range order {
		dealt += 1 + len(later[row])
		to, furthest := 0, math.Inf(-1)
		if firstOfClass := i == 0 || class(row) != class(order[i-1]); !firstOfClass {
			for p := range parts {
				if behind := share[p]*float64(dealt) - float64(len(parts[p])); share[p] > 0 && behind > furthest {
					to, furthest = p, behind
				}
			}
		}
		parts[to] = append(append(parts[to], row), later[row]...)
	}
	for p := range parts {
		if share[p] > 0 && len(parts[p]) == 0 {
			return [3][]int{}, fmt.Errorf("datasets: %d rows are too few to set %v aside for validation and %v for testing", rows, validation, test)
		}
		slices.Sort(parts[p])
	}
	return parts, nil
}
