package scan

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/object"
	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/reader/fetch"
	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk/utilstripe"
)

// testClocks is what it takes to list the objects that test clocks hide.
type testClocks struct {
	ids, customers []string
	unknown        bool // they could not be listed, so a scan may miss objects
}

func (c testClocks) queries(root *catalog.Stream) (queries []string) {
	param, ids := "customer", c.customers
	if root.List.Takes("test_clock") {
		param, ids = "test_clock", c.ids
	}
	for _, id := range ids {
		if root.HidesTestClocks() {
			queries = append(queries, root.Queries()[0]+"&"+url.Values{param: {id}}.Encode())
		}
	}
	return queries
}

// findTestClocks lists the clocks, and adds their customers to those that the
// state remembers. A deleted customer is in no list, but its invoices remain,
// and only its id leads to them.
func (sc *Scanner) findTestClocks(ctx context.Context) (c testClocks) {
	clocks, customers := sc.Catalog.Stream("test_helpers_test_clock"), sc.Catalog.Stream("customer")
	if sc.State.Livemode || clocks == nil || customers == nil {
		return c
	}
	before := sc.State.OnClocks()
	ids, err := sc.API.IDs(ctx, fetch.Listing{List: clocks.List})
	if kind := fetch.Details(err).Kind; kind == utilstripe.NotEnabled || kind == utilstripe.Missing {
		return c
	}
	c.ids = ids
	for _, clock := range c.ids {
		if err == nil {
			ids, err = sc.API.IDs(ctx, fetch.Listing{List: customers.List, Query: url.Values{"test_clock": {clock}}.Encode()})
			for _, id := range ids {
				sc.State.PutOnClock(id, clock)
			}
		}
	}
	if err == nil && len(c.ids) > 0 {
		err = sc.findDeletedOnClocks(ctx, c.ids)
	}
	if c.unknown = err != nil; c.unknown && ctx.Err() == nil {
		sc.State.Warnf("objects on test clocks may be missing, and this scan may miss deletions of customers and their objects: %v", err)
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(before)), func(customer string) bool { return c.unknown || slices.Contains(c.ids, before[customer]) })
	sc.State.CommitClocks(gone)
	c.customers = slices.Sorted(maps.Keys(sc.State.OnClocks()))
	return c
}

// findDeletedOnClocks adds the deleted customers that a read with no state would not know of,
// as far as Stripe still has their events.
func (sc *Scanner) findDeletedOnClocks(ctx context.Context, clocks []string) error {
	for page, err := range sc.API.Pages(ctx, fetch.Listing{List: sc.Catalog.Stream("event").List, Query: "type=customer.deleted"}) {
		if err != nil && !fetch.IsRefusal(err) { // the poller warns of a refusal
			return err
		}
		for _, event := range page.Objects {
			if slices.Contains(clocks, object.Text(protocol.Lookup(event.Get("data"), "object", "test_clock"))) {
				sc.Deliverer.NoteTestClock(event)
			}
		}
	}
	return nil
}
