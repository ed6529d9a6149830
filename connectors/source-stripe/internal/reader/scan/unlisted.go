package scan

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/deliver"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/protocol"
)

// refetchUnlisted fetches the known rows that finished scans did not meet.
func (sc *Scanner) refetchUnlisted(ctx context.Context) {
	for stream, ids := range sc.State.Unlisted() {
		if sc.lookUp(ctx, stream, ids) {
			sc.State.FinishRefetch(stream)
		}
	}
}

// refetchDeparted follows a scan that had no known ids and ended in no sweep, though the table
// may have rows: from a run that stored no checkpoint, or from before a full refresh.
// It fetches every object that has left its list by an event that Stripe still has.
func (sc *Scanner) refetchDeparted(ctx context.Context) {
	streams := sc.State.OwingDeparted()
	if len(streams) == 0 {
		return
	}
	var types []string
	for _, s := range streams {
		types = append(types, sc.State.Departures(s)...)
	}
	slices.Sort(types)
	query := url.Values{"types[]": slices.Compact(types)}
	isOwing := func(f *catalog.Feed) bool { return slices.Contains(streams, f.Stream) }
	for page, err := range sc.API.Pages(ctx, fetch.Listing{List: sc.Catalog.Stream("event").List, Query: query.Encode()}) {
		if fetch.IsRefusal(err) {
			break // the poller warns of it
		} else if err != nil {
			sc.postponeOrFail(ctx, streams, err)
			return
		}
		departed := map[deliver.Refetch]bool{}
		for _, event := range page.Objects {
			changes := deliver.ChangesOf(sc.Catalog, event)
			if len(changes) > 0 && slices.ContainsFunc(sc.State.Serving(sc.Deliverer.FeedsOf(changes[0].Refetch)...), isOwing) {
				departed[changes[0].Refetch] = true
			}
		}
		if !sc.Deliverer.Settle(ctx, slices.Collect(maps.Keys(departed))) {
			return
		}
	}
	sc.State.FinishDeparted(streams)
}

func (sc *Scanner) postponeOrFail(ctx context.Context, streams []*catalog.Stream, err error) {
	switch {
	case fetch.IsFatal(err):
		sc.Deliverer.Stop(err)
	case ctx.Err() != nil:
	case sc.Live && protocol.FailureOf(err) == protocol.TransientError:
		sc.State.Warnf("looking for objects that have left their lists will be tried again: %v", err)
	default:
		for _, s := range streams {
			sc.State.Fail(s, err)
		}
	}
}
