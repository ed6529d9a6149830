package window

import "cmp"

func (p Page) span() float64 { return float64(p.First - p.Last) }

// notePace takes in how much time a new page spans.
func (w *Window) notePace(p Page) {
	if w.pace > burstPace {
		w.usual = (15*cmp.Or(w.usual, w.pace) + w.pace) / 16
	}
	if w.pace = 0; p.Last > 0 {
		w.pace = max(p.span(), burstPace)
	}
	if w.usual == 0 && w.InBurst() && w.Before > p.First {
		w.usual = float64(w.Before - p.First) // the gap above the burst is all there is to go by
	}
}

// paceAhead guesses the seconds that the next pages will span. It takes a burst
// for a short one, such as a nightly job leaves, until it proves otherwise.
func (w *Window) paceAhead() float64 {
	if w.InBurst() && w.burst.pages <= 3 {
		return max(w.usual, burstPace)
	}
	return w.pace
}

// pagesLeft is 0 until there is a page to guess from.
func (w *Window) pagesLeft() float64 {
	if w.pace == 0 {
		return 0
	}
	return float64(max(0, w.Last-w.Floor)) / w.paceAhead()
}
