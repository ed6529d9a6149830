package window

import (
	"slices"
	"time"
)

// Load is how busy a scan was when one of its replies came.
type Load struct {
	// Waited is how long the limiter held the request, and Took how long Stripe did.
	Waited, Took time.Duration
	// OnWire counts the scan's requests that are sent and not answered.
	OnWire int
}

const (
	// stripeGap is the time between requests at Stripe's limit for an endpoint.
	stripeGap = time.Second / 25
	// maxReading keeps an endpoint at that limit when replies take two seconds.
	maxReading = 60
	// worthSplitting is how long a scan must have taken before it may spend requests on speed.
	worthSplitting = 250 * time.Millisecond
)

// Next returns the windows whose pages are to be requested, now that w has
// advanced. If w is not among them, it has ended or waits for a later call. As
// long as any window is open, at least one is being read.
func (p *Plan) Next(w *Window, load Load) (next []*Window) {
	w.waiting = true
	turns := p.spareTurns(load)
	if slices.Contains(p.Windows, w) {
		turns++
		p.setAsideIfCrowded(w)
	}
	for p.reading() == 0 || len(next) < turns && p.reading() < maxReading {
		chosen := p.choose()
		if chosen == nil {
			break
		}
		chosen.waiting, next = false, append(next, chosen)
	}
	return next
}

// spareTurns is how many more windows the limiter has room for.
func (p *Plan) spareTurns(load Load) int {
	if p.spent += load.Took; p.spent < worthSplitting || load.Waited > load.Took/4 {
		return 0
	}
	// As many requests may queue as the limiter lets through in a quarter of a reply's time.
	room := max(1, int(load.Took/(4*stripeGap)))
	queued := max(0, p.reading()-load.OnWire)
	return min(max(0, room-queued), 2)
}

// choose returns the window that should have a turn: one in a burst, else an
// ordinary one, else a crowded one. Where none of a kind waits, it splits one.
// The longest goes first, so that all end at about the same time.
func (p *Plan) choose() *Window {
	if w := p.longest(func(w *Window) bool { return w.waiting && w.InBurst() }); w != nil {
		return w
	}
	for _, crowded := range []bool{false, true} {
		if w := p.longest(func(w *Window) bool { return w.crowded == crowded && w.waiting }); w != nil {
			return w
		}
		if w := p.split(p.longest(func(w *Window) bool { return w.crowded == crowded && !w.Held })); w != nil {
			return w
		}
	}
	return nil
}

// longest returns the window that seems to have most left, of those that fit.
func (p *Plan) longest(fits func(*Window) bool) (longest *Window) {
	for _, w := range p.Windows {
		if fits(w) && (longest == nil || w.pagesLeft() > longest.pagesLeft()) {
			longest = w
		}
	}
	return longest
}

// split returns the older half of w as a new window, if that is worth a request.
func (p *Plan) split(w *Window) *Window {
	enough := 8.0 // pages; a long scan can afford to share out its last ones too
	if p.pages > 100 {
		enough = 3
	}
	if w == nil || w.pagesLeft() <= enough || !p.canAfford() {
		return nil
	}
	// Objects may end anywhere, so the cut stays near what has been seen. The new
	// window's first page jumps over any gap below it for free.
	at := w.Last - int64(min(w.pagesLeft()/2, float64(8*p.pages))*w.paceAhead())
	if w.paceAhead() == burstPace {
		at = w.Last
	}
	if at <= w.Floor {
		return nil
	}
	p.splits++
	older := p.cut(w, at)
	older.usual, older.crowded = w.usual, w.crowded
	if w.usual == 0 && !w.InBurst() {
		older.usual = w.pace
	}
	return older
}

// canAfford keeps what splits waste, about half a request each, a small part of the whole.
func (p *Plan) canAfford() bool {
	const pagesPerSplit, pagesPerEarlySplit = 8, 12
	if p.deep {
		rampUp := min(2*(p.pages-1), maxReading)
		return len(p.Windows) < maxWindows && p.splits < rampUp+p.pages/pagesPerSplit
	}
	return p.splits == 0 && p.promising || p.splits < min(p.pages-2, 2+p.pages/pagesPerEarlySplit) // the list may yet be short
}
