package sourcestripe_test

import (
	"testing"
	"time"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

// datedRig has an invoice, a quote and a customer for each of the 300 days before its epoch, oldest first.
type datedRig struct {
	*rig
	epoch    time.Time
	invoices []string
}

func newDatedRig(t *testing.T) datedRig {
	r := datedRig{rig: newRig(t, stripesim.Options{}, "invoice", "invoice_line_item", "quote", "customer")}
	r.epoch = r.sim.Now().UTC().Truncate(day)
	dated := func(i int) fields { return fields{"created": r.epoch.AddDate(0, 0, i-300).Unix()} }
	r.sim.Seed("customer", 300, dated)
	r.sim.Seed("quote", 300, dated)
	r.invoices = r.sim.Seed("invoice", 300, dated)
	return r
}

func (r datedRig) startAt(daysBack int, layout string) {
	r.config["start_date"] = r.epoch.AddDate(0, 0, -daysBack).Format(layout)
}

func TestStartDateCutsActivityAndMovingItBackReadsOnlyTheAddedRange(t *testing.T) {
	r := newDatedRig(t)
	r.startAt(50, time.DateOnly)
	r.sync()
	for stream, rows := range map[string]int{"invoice": 50, "invoice_line_item": 50, "quote": 50, "customer": 300} {
		want(t, stream, len(r.rows(stream)), rows)
	}
	want(t, "lists of what has no time filter", r.sim.Count("/v1/quotes"), 1)

	r.startAt(200, time.RFC3339)
	r.stopAt = afterRecords("invoice", 101, recordOf("invoice"))
	want(t, "the run that moves it back", r.read(), errKilled)
	r.stopAt = nil
	r.sync()
	want(t, "invoices after the kill", r.count(recordOf("invoice")), 50)
	want(t, "invoices", len(r.rows("invoice")), 200)

	delete(r.config, "start_date")
	r.sync()
	want(t, "invoices once it is gone", r.count(recordOf("invoice")), 100)
	want(t, "customers", r.count(recordOf("customer")), 0)
	r.wantTruth(r.streams...)
	r.sim.Silently().Delete("invoice", r.invoices[0])
	r.syncEvery(day, 1)
	r.wantTruth(r.streams...)
}

func TestAStreamThatStartDateCutsIsNeverSwept(t *testing.T) {
	r := newDatedRig(t)
	r.sync()
	r.startAt(50, time.DateOnly)
	r.sync()
	want(t, "lists after setting it", r.sim.Count("/v1/invoices", "/v1/quotes", "/v1/customers"), 0)
	for _, run := range []func(){r.sync, r.reconcile} {
		r.sim.Advance(day)
		run()
		want(t, "invoices read again", r.count(recordOf("invoice")), 50)
		want(t, "rows", len(r.rows("invoice"))+len(r.rows("invoice_line_item"))+len(r.rows("quote")), 900)
	}
	r.sim.Update("invoice", r.invoices[0], fields{"description": "new"})
	r.sync()
	want(t, "an older row after its event", r.row("invoice", r.invoices[0]).field("description"), "new")
}

func TestAStreamThatStartDateCutsIsSweptParentByParent(t *testing.T) {
	r := newDatedRig(t)
	r.sync()
	r.startAt(50, time.DateOnly)
	older, newer := r.sim.Children("invoice_line_item", r.invoices[0])[0], r.sim.Children("invoice_line_item", r.invoices[299])[0]
	r.sim.Silently().Delete("invoice_line_item", older)
	r.sim.Silently().Delete("invoice_line_item", newer)
	r.syncEvery(day, 1)
	want(t, "a line that was removed with no event is marked", r.isMarked("invoice_line_item", newer), true)
	want(t, "lines, one of an invoice that is not read again", len(r.rows("invoice_line_item")), 299)
}

func TestAParentWhoseChildrenCannotBeReadIsNotSwept(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "discount", "subscription_item")
	r.config["start_date"] = "2001-01-01"
	r.restrict("/v1/test_helpers/test_clocks")
	subscription := r.sim.Silently().Create("subscription", fields{"items": 12})
	r.sim.Silently().Create("discount", fields{"subscription": subscription})
	r.sync()
	r.sim.Fail(when{Endpoint: "/v1/subscription_items", Holding: r.sim.Children("subscription_item", subscription)[0]}, broken)
	r.state.Streams = nil
	wantFailure(t, r.read(), protocol.TransientError, subscription)
	r.wantTruth(r.streams...)
}

func TestStartDateShortensABackfillThatIsUnderWay(t *testing.T) {
	r := newDatedRig(t)
	r.streams, r.stopAt = []string{"invoice"}, afterRecords("invoice", 1, checkpointOf("invoice"))
	want(t, "the first run", r.read(), errKilled)
	r.stopAt = nil
	r.startAt(150, time.DateOnly)
	r.sync()
	want(t, "invoices", len(r.rows("invoice")), 150)
	delete(r.config, "start_date")
	r.sync()
	r.wantTruth("invoice")
}

func TestBadDatesAndIntervalsAreRefused(t *testing.T) {
	for _, tc := range [][2]string{{"start_date", "01/02/2026"}, {"start_date", "2026-02-30"}, {"recheck_interval", "5ms"}} {
		t.Run(tc[1], func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "customer")
			p := r.readParams()
			r.config[tc[0]] = tc[1]
			p.Config = r.params().Config
			wantFailure(t, r.consume(t.Context(), p), protocol.ConfigError, tc[0]+" must be")
		})
	}
}
