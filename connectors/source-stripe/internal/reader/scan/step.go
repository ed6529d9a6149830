package scan

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/sequencer"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/window"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// step is the reading of one page of a window. Inside a burst, a second request
// may go along with it, which reads the burst in reverse.
type step struct {
	window        *window.Window // only the scan's goroutine may use it
	at, reverseAt window.Window
	hasReverse    bool
	rewinds       int

	page, reverse fetch.Page
	load          window.Load
	trimmed       chan struct{} // closed once the pages hold only what is to be delivered
	outcome       outcome
	obstacle      *obstacle // if it is blocked
}

type outcome int

const (
	abandoned     outcome = iota // the read has ended, or no feed is left
	cursorDied                   // the object that the window points to has left the list
	requestFailed                // the feeds that it concerned have left the job
	blocked                      // an object fails every page that holds it
	delivered
)

// read fetches a step's pages, has the scan's goroutine trim them, and delivers them.
func (s *scan) read(ctx context.Context, st *step) outcome {
	feeds, seq := s.job.Active(), s.scanner.API.Sequencer
	if len(feeds) == 0 || ctx.Err() != nil {
		return abandoned
	}
	ticket := seq.Issue("")
	defer seq.Release(ticket)
	var reverseTicket *sequencer.Ticket
	var reversing sync.WaitGroup
	if st.hasReverse {
		reverseTicket = seq.Issue("")
		defer seq.Release(reverseTicket)
		reversing.Go(func() {
			// After a failure the window reads on alone, and meets any fault that lasts.
			if page, _, err := s.request(ctx, reverseTicket, feeds, st.reverseAt); err == nil {
				st.reverse = page
			}
		})
	}
	var err error
	st.page, st.load, err = s.request(ctx, ticket, feeds, st.at)
	reversing.Wait()
	switch {
	case fetch.CursorDied(err, st.at) && st.rewinds < fetch.MaxRewinds:
		return cursorDied
	case err != nil:
		if st.obstacle = s.findObstacle(ctx, feeds, st.at, err); st.obstacle != nil {
			return blocked
		}
		s.job.HandleFetchError(ctx, feeds, err)
		return requestFailed
	}
	s.fetched <- st
	<-st.trimmed
	s.job.Deliver(ctx, ticket, feeds, st.page.Objects)
	s.job.Deliver(ctx, reverseTicket, feeds, st.reverse.Objects)
	return delivered
}

// request fetches a page, and measures how long the limiter and Stripe each took.
func (s *scan) request(ctx context.Context, t *sequencer.Ticket, feeds []*catalog.Feed, w window.Window) (fetch.Page, window.Load, error) {
	var sent time.Time
	asked := time.Now()
	l := fetch.Listing{List: s.root.List, Expand: s.job.Expansions(feeds), TimeField: s.root.TimeField, Urgent: w.InBurst(), OnSend: func() {
		if sent.IsZero() {
			s.onWire.Add(1)
		}
		sent = time.Now()
	}}
	page, err := s.pageDespiteFilters(ctx, t, l, w)
	if !sent.IsZero() {
		s.onWire.Add(-1)
	}
	return page, window.Load{Waited: sent.Sub(asked), Took: time.Since(sent)}, err
}

// pageDespiteFilters fetches a window's next page. Filters differ between API
// versions, and a test clock or its customer can go, so one that Stripe turns
// down need not cost the stream.
func (s *scan) pageDespiteFilters(ctx context.Context, t *sequencer.Ticket, l fetch.Listing, w window.Window) (fetch.Page, error) {
	page, err := s.scanner.API.Page(ctx, t, l, w)
	e := fetch.Details(err)
	if e.Status != http.StatusBadRequest && e.Status != http.StatusNotFound {
		return page, err
	}
	if s.root.MayRejectList && e.Status == http.StatusBadRequest && w.After == "" {
		s.job.MarkPartial() // the stream's fallback reads it
		return fetch.Page{}, nil
	}
	if strings.HasPrefix(e.Param, "created") && w.Before == 0 && w.Floor != 0 {
		w.From = 0 // the floor still ends the window
		return s.scanner.API.Page(ctx, t, l, w)
	}
	filters, _ := url.ParseQuery(w.Query) // the request has parsed it
	onClock := filters.Has("test_clock") || filters.Has("customer")
	if w.Query == s.root.Queries()[0] || fetch.CursorDied(err, w) || !filters.Has(e.Param) && (!onClock || e.Kind != utilstripe.Missing) {
		return page, err
	}
	s.scanner.State.Warnf("%s may lack the rows with %s, and may miss deletions: %v", s.root.Name, filters.Encode(), err)
	s.job.MarkPartial()
	return fetch.Page{}, nil
}
