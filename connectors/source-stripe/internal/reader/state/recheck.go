package state

import (
	"maps"
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
)

// CheapRequests is the most that a stream may cost and still be read again every day.
const CheapRequests = 10

// RecheckInterval is the seconds within which every row is read again, or 0 for never.
func (a *Account) RecheckInterval() int64 { return a.store.opts.RecheckInterval }

// StartOf returns the time from which a root's objects are read, or 0 if all are.
func (a *Account) StartOf(root *catalog.Stream) int64 {
	if start := a.store.opts.StartDate; start != 0 && root.IsActivity() {
		return start
	}
	return 0
}

// isCut reports whether start_date leaves out some of a stream's objects.
func (a *Account) isCut(stream *catalog.Stream) bool {
	return slices.ContainsFunc(stream.Feeds, func(f *catalog.Feed) bool { return a.StartOf(f.Root) != 0 })
}

// ScheduleRechecks starts the interval now for the feeds that a version without
// re-reads has scanned, so that they are not all overdue at once.
func (a *Account) ScheduleRechecks() {
	defer a.store.lock().Unlock()
	for _, f := range a.Scanned {
		if s := a.streams[f.Stream]; s.feed(f) != nil && s.feed(f).Checked == 0 {
			s.edit().Feeds[f.Root.Name].Checked = a.store.now()
		}
	}
}

func (s *accountStream) feed(f *catalog.Feed) *FeedProgress { return s.progress.Feeds[f.Root.Name] }

// meetsKnown reports whether a scan for f should meet every known id that is still listed.
func (s *accountStream) meetsKnown(f *catalog.Feed) bool {
	own := f.Stream.Feeds[0]
	for _, other := range f.Stream.Feeds {
		if other.Fallback && s.feed(other) != nil {
			own = other
		}
	}
	return f == own && s.known != nil && s.selection.limit == 0
}

func (a *Account) beginRecheck(f *catalog.Feed, at Position) {
	s := a.streams[f.Stream]
	p := s.edit().Feeds[f.Root.Name]
	if p.Recheck, p.Recent = &at, at.Started; f == f.Stream.Feeds[0] {
		s.edit().Rows, s.emitted = 0, RecentIDs{}
	}
	if !s.meetsKnown(f) {
		return
	}
	a.warnIfForgotten(s)
	s.emitted, s.known.Unmet = RecentIDs{}, maps.Clone(s.known.IDs)
	if maps.DeleteFunc(s.known.Unmet, func(_ string, live bool) bool { return !live }); len(s.known.Unmet) > 0 {
		a.editCursor()
	}
}

// noteMet takes an id off those that the re-read under way has yet to meet.
func (a *Account) noteMet(s *accountStream, id string) {
	if s.known != nil && s.known.Unmet[id] {
		delete(s.known.Unmet, id)
		a.editCursor()
	}
}

// advanceRecheck stores a re-read's position. At its end it takes the place of the feed's last scan.
func (a *Account) advanceRecheck(f *catalog.Feed, at Position) {
	s := a.streams[f.Stream]
	p := s.edit().Feeds[f.Root.Name]
	at.Partial = at.Partial || p.Recheck.Partial
	if p.Recheck = &at; len(at.Windows) > 0 {
		return
	}
	if s.meetsKnown(f) {
		a.lookUpUnmet(s, p.Checked)
	}
	// In the days between two passes, an object may move from the one that is still to come to the
	// one that is over. So only a row that the scan before has missed as well is taken for deleted.
	if len(f.Root.Passes) > 1 && at.Paused {
		p.Started = p.Checked
	} else {
		p.Started = at.Started
	}
	p.Recheck, p.Partial, p.Since = nil, at.Partial, at.Since
	p.Checked, p.Cost = at.Started, at.costOf(f)
	a.sweepIfComplete(s)
}

// lookUpUnmet hands the known ids that a re-read did not meet to the lookups, as last
// read at the given time. If they are few, they are due at once.
func (a *Account) lookUpUnmet(s *accountStream, lastRead int64) {
	unmet := slices.DeleteFunc(slices.Collect(maps.Keys(s.known.Unmet)), func(id string) bool { return !s.known.IDs[id] })
	if len(unmet) <= CheapRequests {
		lastRead = 1
	}
	for _, id := range unmet {
		if a.addLookup(s, id) {
			a.lookups(s)[id] = lastRead
			delete(s.known.IDs, id)
			s.selection.knownIDs--
		}
	}
	s.known.Unmet = nil
}

// NoteRecent stores that the feeds have had their daily look: a scan of the last days, or a probe of their list.
func (a *Account) NoteRecent(feeds []*catalog.Feed) {
	defer a.store.lock().Unlock()
	for _, f := range a.serving(feeds) {
		a.streams[f.Stream].edit().Feeds[f.Root.Name].Recent = a.store.now()
	}
}

func (p Position) costOf(f *catalog.Feed) Cost {
	cost := Cost{Pages: p.Step, Children: p.Children[f.Stream.Name]}
	if p.Lists > 0 { // an earlier version did not count them
		needed := p.Lists + max(0, p.Listed-1)/window.PageSize
		cost.Wasted = max(0, p.Step-needed)
	}
	return cost
}

// announceUpgrade tells what becomes of the rows that the first version stored.
func (s *Store) announceUpgrade() {
	how := "the rolling re-read fills them within recheck_interval, or --reconcile at once"
	if s.opts.RecheckInterval == 0 {
		how = "recheck_interval is 0, so run once with --reconcile to fill them"
	}
	s.opts.Log.Info("the state is from an earlier version, and no stream starts over; stored rows lack the fields that are new, and " + how)
	s.pacer.dirty = true
}
