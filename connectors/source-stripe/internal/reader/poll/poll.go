// Package poll follows one account's list of events. An event only says what to
// read again, and the cursor passes it once that has been emitted. Changed objects
// that lie together are listed, and the others are fetched.
package poll

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/deliver"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/state"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
	"github.com/syncengine/sync-engine/protocol"
)

// On a busy account the overlap is many pages. A live read then lists it only every
// so often, beside quick passes that go back a few seconds, and a page at most.
const (
	fullPassEvery = time.Minute
	quickOverlap  = 10 // seconds
)

// Poller polls one account. Only one goroutine may use it at a time.
type Poller struct {
	API       *fetch.Client
	State     *state.Account
	Deliverer *deliver.Deliverer
	Catalog   *catalog.Catalog
	// Pages bounds the pages that have been asked for and not yet emitted, across all accounts.
	Pages *semaphore.Weighted
	// Stop ends the read.
	Stop func(error)
	Live bool

	lastPoll int64 // when the last poll that finished began, by Stripe's clock
	// background, if not nil, is closed when the full pass beside the quick ones has ended.
	// Until then lastFullPass belongs to that pass.
	background   chan struct{}
	lastFullPass time.Time
}

func (p *Poller) list() fetch.Listing {
	events := p.Catalog.Stream("event")
	return fetch.Listing{List: events.List, TimeField: events.TimeField}
}

// PlaceCursor gives every followed stream a cursor, before any scan starts. It
// reports whether all of them start afresh, so that a poll can wait until after the scans.
func (p *Poller) PlaceCursor(ctx context.Context) (upToDate bool) {
	fresh := p.State.ReviewCursors()
	if len(fresh) == 0 {
		return false
	}
	w := window.Window{From: p.API.Sequencer.Now() - state.Overlap}
	var listed []state.Event
	for page, err := range p.API.Walk(ctx, nil, p.list(), &w) {
		if err != nil {
			p.handleError(ctx, err)
		} else if listed = append(listed, eventsOf(page.Objects)...); len(listed) >= state.MaxSeen {
			break
		}
	}
	return p.State.PlaceCursor(fresh, w.From, listed)
}

func eventsOf(objects []object.Object) (events []state.Event) {
	for _, o := range objects {
		events = append(events, state.EventOf(o))
	}
	return events
}

// Poll tries the owed objects, applies the events that have appeared since the last
// poll, and reports whether any concerned a selected stream. A live read must call
// Wait after its last.
func (p *Poller) Poll(ctx context.Context) (news bool) {
	p.Deliverer.RetryOwed(ctx)
	until := cmp.Or(p.lastPoll, p.API.Sequencer.Now())
	if pass, ok := p.State.BeginQuickPass(until - quickOverlap); ok && p.Live {
		p.startFullPassIfDue(ctx)
		w := &walk{poller: p, pass: pass, limit: maxBatch, until: until}
		if p.finish(ctx, w) {
			p.lastPoll = w.started
		}
		return w.news
	}
	p.Wait()
	news, p.lastPoll = p.fullPass(ctx)
	return news
}

// Wait returns once the pass that Poll may have left running has ended.
func (p *Poller) Wait() {
	if p.background != nil {
		<-p.background
	}
}

func (p *Poller) startFullPassIfDue(ctx context.Context) {
	if p.background != nil {
		select {
		case <-p.background:
		default:
			return
		}
	}
	if time.Since(p.lastFullPass) >= fullPassEvery {
		done := make(chan struct{})
		p.background = done
		go func() {
			defer close(done)
			p.fullPass(ctx)
		}()
	}
}

// fullPass finishes a pass that was cut short, if there is one, and makes a new one.
// It returns when that began, or 0 if it did not end.
func (p *Poller) fullPass(ctx context.Context) (news bool, started int64) {
	if pass, ok := p.State.ResumePass(); ok {
		// Its batches start small, so that a read which is stopped again and again still gets on.
		w := &walk{poller: p, pass: pass, limit: window.PageSize}
		if !p.finish(ctx, w) {
			return w.news, 0
		}
		news = w.news
	}
	pass, ok := p.State.BeginPass()
	w := &walk{poller: p, pass: pass, limit: maxBatch}
	if ok && p.finish(ctx, w) {
		p.lastFullPass, started = time.Now(), w.started
	}
	return news || w.news, started
}

// finish runs a walk, and reports whether it reached its end.
func (p *Poller) finish(ctx context.Context, w *walk) bool {
	err := w.run(ctx)
	if err != nil {
		p.handleError(ctx, err)
	}
	return err == nil
}

func (p *Poller) handleError(ctx context.Context, err error) {
	switch {
	case fetch.IsFatal(err):
		p.Stop(err)
	case ctx.Err() != nil:
	case fetch.IsRefusal(err):
		p.State.DenyEvents(err)
	case p.Live && protocol.FailureOf(err) == protocol.TransientError:
		p.State.Postpone(state.Polling, nil, "polling events will be tried again: %v", err)
	default:
		p.State.FailFollowed(err)
	}
}
