package destinationpostgres

import "github.com/syncengine/sync-engine/sdk/utilpostgres"

// part is what a batch holds for one table.
type part struct {
	*loader
	steps     []step
	rowWeight int
	replaced  int
}

// step is a table.Step, encoded.
type step struct {
	rows, deletions []utilpostgres.Row
	sweeps          []*sweepGroup
}

// A weight is work for the server, counted in the bytes of a row that take as long.
const (
	copyWeight, mergeWeight = 50, 550 // of a row, beside its bytes
	// minShare is worth a transaction of its own: about 10 ms.
	minShare = 1 << 20
)

func (p part) weigh(rows ...utilpostgres.Row) (weight int) {
	for _, row := range rows {
		weight += p.rowWeight + len(row)
	}
	return weight
}

func (p part) weight() (weight int) {
	for _, s := range p.steps {
		weight += p.weigh(s.rows...) + p.weigh(s.deletions...)
	}
	return weight
}

func weightOf(parts []part) (weight int) {
	for _, p := range parts {
		weight += p.weight()
	}
	return weight
}

// divisible reports whether order means nothing within p: it holds only rows, and
// each has a key of its own.
func (p part) divisible() bool {
	return len(p.layout.Key) > 0 && len(p.steps) == 1 && len(p.steps[0].deletions)+len(p.steps[0].sweeps) == 0
}

// shareOut divides a batch into at most n shares of about equal weight, which can
// commit side by side because no two touch one row. A small batch stays whole.
func shareOut(parts []part, n int) [][]part {
	total := weightOf(parts)
	n = max(1, min(n, total/minShare))

	var shares [][]part
	room := 0
	for _, p := range parts {
		for done := false; !done; {
			if room <= 0 && len(shares) < n {
				shares, room = append(shares, nil), total/n+1
			}
			head := p
			if done = !p.divisible() || len(shares) == n; !done {
				rows, taken := p.steps[0].rows, 0
				for left := room; taken < len(rows) && left > 0; taken++ {
					left -= p.weigh(rows[taken])
				}
				head.steps, p.steps = []step{{rows: rows[:taken]}}, []step{{rows: rows[taken:]}}
				done = taken == len(rows)
			}
			shares[len(shares)-1] = append(shares[len(shares)-1], head)
			room -= head.weight()
		}
	}
	return shares
}
