package plan

import (
	"slices"
	"strings"
)

// migrate gives a plan of an earlier format the meaning that it had. Its keys stay, as its trials are kept under them.
func (p *Plan) migrate() {
	if p.Format == 1 {
		p.Repeats = 1
		p.Notices = append(p.Notices, "This folder is from an earlier basin, whose tests ignore the luck of tuning and the overlap between splits of one data set. Run the study again for tests that allow for both.")
	}
	if p.Format <= 2 && len(p.Problems) > 0 {
		// The random numbers of a solver without a name of the user's followed from all its settings.
		for _, cell := range p.Problems[0].Cells {
			if strings.Contains(cell.Stream, ":") && !slices.Contains(p.Streams, cell.Stream) {
				p.Streams = append(p.Streams, cell.Stream)
			}
		}
	}
}
