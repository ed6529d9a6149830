package window

const (
	day = 24 * 60 * 60
	// busiestDay is the most pages that are set aside as one day. More would have surprises of their own.
	busiestDay = 25
	// pagesPerCrowd must have been read for each day that is set aside, since that wastes a request.
	pagesPerCrowd = 20
)

// setAsideIfCrowded narrows w to a day, to be read last, if it has run into a busy one.
//
// What a scan cannot foresee is a burst, and one that turns up at the very end
// leaves the limit idle. A busy day has many pages in little time, so reading it
// finds few bursts, and it is easily shared out. Kept for the end, such days fill
// the limit while the last bursts are read.
func (p *Plan) setAsideIfCrowded(w *Window) {
	if w.crowded || w.pace == 0 || w.burst.pages > 0 || marked*w.pace >= w.usual {
		return
	}
	w.usual = w.pace // the same rise is not looked at twice
	if w.pace < day/busiestDay || p.splits == 0 || p.crowds >= p.pages/pagesPerCrowd || len(p.Windows) >= maxWindows {
		return
	}
	if at := w.Last - day; at > w.Floor {
		p.cut(w, at)
	}
	w.crowded = true
	p.crowds++
}
