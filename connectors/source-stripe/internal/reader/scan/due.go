// Package scan lists objects: all of a root's, or the tail of its list. It decides
// which scans are due, and reads each in parallel windows of time.
package scan

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/deliver"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/state"
)

// Scanner runs one account's scans. Only one call of Run may be under way.
type Scanner struct {
	API       *fetch.Client
	State     *state.Account
	Deliverer *deliver.Deliverer
	Catalog   *catalog.Catalog
	// Pages bounds the pages that have been asked for and not yet emitted, across all accounts.
	Pages *semaphore.Weighted
	// BeforeFullScan is called before a scan of everything takes its start time.
	BeforeFullScan func()
	// AccountCreated is when the key's account was made, or 0.
	AccountCreated int64
	Live           bool

	oldest atomic.Int64 // the time of the oldest object of a finished scan; only estimates use it
}

// Run runs the scans that are unfinished or due, side by side, and reports
// whether any of them listed everything.
func (sc *Scanner) Run(ctx context.Context) (listedAll bool) {
	sc.State.NextTurn()
	sc.State.ScheduleRechecks()
	begun := map[*catalog.Feed]bool{}
	// A scan that was resumed read its newest objects long ago, so its tail is due after it.
	for round := 0; round < 2 && ctx.Err() == nil; round++ {
		resumed, fresh := sc.findDue(begun)
		for _, s := range fresh {
			for _, f := range s.feeds {
				begun[f] = s.position.Until == 0 // the tail is due after an added range too
			}
		}
		if slices.ContainsFunc(fresh, (*scan).listsAll) {
			sc.BeforeFullScan()
			fresh = sc.withoutIdleFallbacks(ctx, fresh)
		}
		scans := sc.begin(ctx, fresh)
		if round == 0 && ctx.Err() == nil {
			scans = append(resumed, scans...)
		}
		listedAll = listedAll || slices.ContainsFunc(scans, (*scan).listsAll)
		runAll(ctx, scans)
	}
	sc.refetchUnlisted(ctx)
	sc.refetchDeparted(ctx)
	listedAll = sc.recheck(ctx) || listedAll
	sc.confirmAccess(ctx)
	return listedAll
}

func runAll(ctx context.Context, scans []*scan) {
	var wg sync.WaitGroup
	for _, s := range scans {
		wg.Go(func() { s.run(ctx, scans) })
	}
	wg.Wait()
}

// findDue returns the unfinished scans and the new ones that are due, for the
// feeds that have not begun one. Feeds share a scan where they can.
func (sc *Scanner) findDue(begun map[*catalog.Feed]bool) (resumed, fresh []*scan) {
	for _, f := range sc.State.Serving(sc.State.Scanned...) {
		p, hasLimit := sc.State.Progress(f), sc.State.HasLimit(f.Stream)
		switch stale := sc.isStale(f, p); {
		case begun[f]:
		case p != nil && p.Scan != nil:
			sc.resume(&resumed, f, *p.Scan)
		case !stale && p != nil && sc.State.StartOf(f.Root) < p.Since:
			sc.join(&fresh, f, state.Position{Until: p.Since}, hasLimit, func(s *scan) bool {
				return s.root == f.Root && s.position.Until == p.Since && s.limited == hasLimit
			})
		case stale || sc.State.IsTailDue(f):
			sc.join(&fresh, f, state.Position{Tail: !stale}, hasLimit, func(s *scan) bool {
				return s.root == f.Root && s.listsAll() == stale && s.position.Until == 0 && s.limited == (stale && hasLimit)
			})
		}
	}
	return resumed, fresh
}

// resume adds f to the scan that has stored the given position.
func (sc *Scanner) resume(scans *[]*scan, f *catalog.Feed, at state.Position) *scan {
	s := sc.join(scans, f, at, sc.State.HasLimit(f.Stream), func(s *scan) bool { return s.position.ID == at.ID })
	if at.Step < s.position.Step { // the checkpoints of a scan's streams can be a step apart
		s.position = at
	}
	return s
}

// join adds f to the first of the scans that fits, or to a new one at the given position.
func (sc *Scanner) join(scans *[]*scan, f *catalog.Feed, at state.Position, hasLimit bool, fits func(*scan) bool) *scan {
	i := slices.IndexFunc(*scans, fits)
	if i < 0 {
		i = len(*scans)
		*scans = append(*scans, &scan{scanner: sc, root: f.Root, limited: hasLimit && !at.Tail, position: at, done: make(chan struct{})})
	}
	s := (*scans)[i]
	s.feeds = append(s.feeds, f)
	return s
}

// isStale reports whether a feed with that progress needs a scan of everything.
func (sc *Scanner) isStale(f *catalog.Feed, p *state.FeedProgress) bool {
	if p == nil {
		// A default stream's fallback is considered only when the stream itself is scanned or read again.
		own := f.Stream.Feeds[0]
		return !f.Fallback || !sc.State.IsDefault(f.Stream) || sc.isStale(own, sc.State.Progress(own)) ||
			sc.beginsRecheck(own, sc.State.Progress(own)) && !sc.State.IsFallbackResting(f.Stream)
	}
	facts, now := sc.State.Staleness(f), sc.API.Sequencer.Now()
	unfollowed := sc.State.EventsDenied() && f.Stream.Evented
	switch {
	case (f.Stream.Daily || unfollowed) && now >= p.Started+state.Day:
		return true
	case f.DependsOnTestClocks() && p.Started <= facts.ClockDeleted:
		return now > facts.ClockDeleted || !facts.Rescanned // a sweep spares the second that it began in
	}
	return unfollowed && !facts.Rescanned && !sc.Live // a live read is restarted too often for that
}

// begin gives new scans their windows, stores their positions, and returns those that are to run.
func (sc *Scanner) begin(ctx context.Context, scans []*scan) []*scan {
	// The scans start before the clocks are listed, so that their sweeps spare the rows of a newer clock.
	now := sc.API.Sequencer.Now()
	var clocks testClocks
	if slices.ContainsFunc(scans, func(s *scan) bool { return s.listsAll() && s.root.HidesTestClocks() }) {
		clocks = sc.findTestClocks(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	for _, s := range scans {
		if s.position.ID, s.position.Started = rand.Text()[:10], now; s.listsAll() {
			s.coverAll(clocks)
			s.position.Lists = len(s.position.Windows)
		} else {
			s.coverTail(now)
		}
		sc.State.BeginScan(s.feeds, s.position, s.limited || clocks.unknown && s.root.HidesTestClocks())
	}
	return scans
}
