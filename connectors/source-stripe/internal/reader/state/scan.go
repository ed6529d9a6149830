package state

import "github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"

// Progress returns a copy of how far a feed has been scanned, or nil if no scan has begun.
func (a *Account) Progress(f *catalog.Feed) *FeedProgress {
	defer a.store.lock().Unlock()
	if p := a.streams[f.Stream].progress.Feeds[f.Root.Name]; p != nil {
		return new(*p)
	}
	return nil
}

// Staleness is what this read knows, beside a feed's progress, of its need for a scan.
type Staleness struct {
	Rescanned    bool  // a scan of everything began in this read
	ClockDeleted int64 // when a test clock was last deleted
}

// Staleness returns those facts for a feed.
func (a *Account) Staleness(f *catalog.Feed) Staleness {
	defer a.store.lock().Unlock()
	return Staleness{a.feeds[f] == feedRescanned, a.cursor.ClockDeleted}
}

// BeginScan gives feeds the position of a new scan. A partial scan is one that
// may leave objects out, and it ends in no sweep.
func (a *Account) BeginScan(feeds []*catalog.Feed, at Position, partial bool) {
	defer a.store.lock().Unlock()
	for _, f := range a.serving(feeds) {
		s := a.streams[f.Stream]
		switch p := s.edit().Feeds[f.Root.Name]; {
		case at.Tail:
			p.Scan = &at
		case at.Recheck:
			at.Partial = partial
			a.beginRecheck(f, at)
		case at.Until != 0:
			p.Scan, p.Recheck, p.Partial = &at, nil, p.Partial || partial // the re-read would leave the added range out
		default:
			s.edit().Feeds[f.Root.Name] = &FeedProgress{Started: at.Started, Checked: at.Started, Partial: partial, Scan: &at}
			a.feeds[f] = feedRescanned
			if f == f.Stream.Feeds[0] {
				s.edit().Rows, s.emitted = 0, RecentIDs{}
				a.oweRefetch(s)
			}
		}
	}
}

// AdvanceScan stores that the feeds have been given every row before a position.
// One with no windows left ends the scan, and sweeps the streams that are then complete.
func (a *Account) AdvanceScan(feeds []*catalog.Feed, at Position, partial bool) {
	defer a.store.lock().Unlock()
	defer a.store.save(false)
	feeds = a.serving(feeds)
	if at.Recheck {
		at.Partial = at.Partial || partial
		for _, f := range feeds {
			a.advanceRecheck(f, at)
		}
		return
	}
	for _, f := range feeds {
		p := a.streams[f.Stream].edit().Feeds[f.Root.Name]
		p.Scan, p.Partial = &at, p.Partial || partial
	}
	if len(at.Windows) == 0 {
		for _, f := range feeds {
			a.finishScan(f, at)
		}
	}
}

func (a *Account) finishScan(f *catalog.Feed, at Position) {
	s := a.streams[f.Stream]
	p := s.edit().Feeds[f.Root.Name]
	if p.Scan = nil; f.Root.Tail && at.Until == 0 {
		p.TailFrom, p.Pending = at.Started-Overlap, at.Pending
	}
	switch {
	case at.Until != 0:
		p.Since, p.Cost = min(p.Since, at.Since), Cost{} // the next re-read measures it
	case !at.Tail:
		p.Since, p.Cost = at.Since, at.costOf(f)
		a.sweepIfComplete(s)
	}
	a.store.reportScanned(s.selection)
}

// sweepIfComplete marks the rows that the stream's last scans did not meet, if those listed everything.
func (a *Account) sweepIfComplete(s *accountStream) {
	if started, whole := a.wholeSince(s); whole && s.is(scanned) {
		a.store.check(a.store.opts.Out.Sweep(a.sweepOf(s.selection.Stream, started-1)))
		s.edit().DepartedOwed = false
	}
}

// IsWhole reports whether a stream's scans list all its objects, as far as is known, and so end in a sweep.
func (a *Account) IsWhole(stream *catalog.Stream) bool {
	defer a.store.lock().Unlock()
	_, whole := a.wholeSince(a.streams[stream])
	return whole
}

// wholeSince reports whether the stream's last scans, once they have ended, have emitted
// every row that Stripe has, and a time before which none of those is stamped.
func (a *Account) wholeSince(s *accountStream) (started int64, whole bool) {
	for _, f := range s.selection.Feeds {
		p := s.feed(f)
		if p == nil || p.Partial || p.Since != 0 {
			return 0, false
		}
		if started == 0 || p.Started < started {
			started = p.Started
		}
	}
	return started, !s.selection.Hides && !a.isCut(s.selection.Stream)
}

// Estimate tells how many rows the feeds' streams will have, if a scan that has
// listed so many objects has so many left. It says nothing with several accounts.
func (a *Account) Estimate(feeds []*catalog.Feed, listed, left int64) {
	defer a.store.lock().Unlock()
	for _, f := range feeds {
		if sel := a.streams[f.Stream].selection; !f.IsOptional() && len(sel.accounts) == 1 && sel.sent > 0 {
			a.store.check(a.store.opts.Out.Estimate(sel.Name, sel.sent+sel.sent*left/listed))
		}
	}
}
