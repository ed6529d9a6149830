package window

const day = 24 * 60 * 60

// setAsideIfCrowded narrows w to a day, to be read last, if it has run into a busy one.
//
// What a scan cannot foresee is a burst, and one that turns up at the very end
// leaves the limit idle. A busy day has many pages in little time, so reading it
// finds few bursts, and it is easily shared out. Kept for the end, such days fill
// the limit while the last bursts are read.
func (p *Plan) setAsideIfCrowded(w *Window) {
	if w.crowded || w.pace == 0 || w.burst.pages > 0 || 4*w.pace >= w.usual {
		return
	}
	w.usual = w.pace // the same rise is not looked at twice
	// A day of more than 25 pages would have surprises of its own.
	if w.pace < day/25 || p.splits == 0 || p.crowds >= p.pages/20 || len(p.Windows) >= maxWindows {
		return
	}
	if at := w.Last - day; at > w.Floor {
		p.cut(w, at)
	}
	w.crowded = true
	p.crowds++
}
