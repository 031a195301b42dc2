package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/basinopt/basin/train/finetune"
)

// scorer is a reward program for the scripts. The file that it is given, if there is one, has a fault to commit,
// and the number of answers to score before that.
func scorer() {
	fmt.Fprintln(os.Stderr, "the scorer has started")
	fault, sound := "", -1
	if content, err := os.ReadFile(os.Args[1]); err == nil {
		_, _ = fmt.Sscan(string(content), &fault, &sound)
	}
	for in, a := json.NewDecoder(os.Stdin), new(finetune.Answer); in.Decode(a) == nil; sound-- {
		switch {
		case fault == "" || sound > 0:
			fmt.Println(len(a.Text))
		case fault == "die":
			os.Exit(3)
		case fault == "hang":
			time.Sleep(time.Hour)
		case fault == "twice":
			fmt.Println("1\n1")
		default:
			fmt.Println(fault)
		}
	}
}
