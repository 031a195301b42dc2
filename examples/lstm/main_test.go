package main

import (
	"math"
	"testing"

	"github.com/basinopt/basin/datasets"
)

// pairLoss is the least loss that a model can have on data if it knows only the letter before.
func pairLoss(data datasets.Fields) (loss float64) {
	var pairs [len(alphabet)][len(alphabet)]float64
	var totals [len(alphabet)]float64
	for row, letters := range data["letters"].(datasets.Sequences[int]) {
		for i, next := range data["next"].(datasets.Sequences[int])[row] {
			share := 1 / float64(len(letters)*data.Rows())
			pairs[letters[i]][next] += share
			totals[letters[i]] += share
		}
	}
	for letter, shares := range pairs {
		for _, share := range shares {
			if share > 0 {
				loss -= share * math.Log(share/totals[letter])
			}
		}
	}
	return loss
}

func TestRemembersMoreThanOneLetter(t *testing.T) {
	data := clauses(19)
	model, result, err := learn(data, 150)
	if err != nil {
		t.Fatal(err)
	}
	if pairs := pairLoss(data); result.Test > pairs-0.1 {
		t.Errorf("the test loss is %.2f, and pairs of letters give %.2f", result.Test, pairs)
	}
	if rest, err := complete(model, "and th", 1); rest != "e" || err != nil {
		t.Errorf("after \"and th\" came %q, and the error %v", rest, err)
	}
}
