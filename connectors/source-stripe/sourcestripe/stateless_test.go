package sourcestripe_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

// These tests are about a read that has no state, while the tables have rows: those of
// a run that died before its first checkpoint, or those from before a full refresh.

func TestRowsOfARunThatStoredNoCheckpointDoNotGoStale(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "payment_method", "plan", "price", "review")
	method := r.sim.Create("payment_method", fields{"customer": r.sim.Create("customer", nil)})
	plan, price, review := r.sim.Create("plan", nil), r.sim.Create("price", nil), r.sim.Create("review", fields{"open": true})
	r.sync()
	r.state = protocol.State{}
	r.sim.Update("payment_method", method, fields{"customer": nil})
	r.sim.Update("review", review, fields{"open": false})
	r.sim.Delete("plan", plan)
	r.sim.Delete("price", price)
	r.sim.Advance(29 * day)
	r.stopAt = scannedOf("plan")
	want(t, "a run that ends with the scan", r.read(), errKilled)
	r.stopAt = nil
	r.sync()
	want(t, "a detached method's customer", r.row("payment_method", method).field("customer"), "null")
	want(t, "a closed review", r.row("review", review).field("open"), "false")
	want(t, "plan and price marked", r.isMarked("plan", plan) && r.isMarked("price", price), true)
}

func TestAReadWithNoStateAndNoEventsSweepsTheRowsOfItsOwnSecond(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer")
	r.restrict("/v1/events")
	ids := r.sim.Seed("customer", 2, nil)
	r.sync()
	r.state = protocol.State{}
	r.sim.Delete("customer", ids[0])
	r.sync()
	r.wantTruth("customer")
}

func TestAReadWithNoStateMarksTheChildrenThatItReadBeforeARefusal(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "discount", "customer")
	r.restrict("/v1/invoiceitems")
	discount := r.sim.Create("discount", fields{"customer": r.sim.Create("customer", nil)})
	r.sync()
	r.state = protocol.State{}
	r.sim.Delete("discount", discount)
	r.sim.Advance(time.Hour)
	params := r.readParams()
	_, release := r.hold(func(req stripesim.Request) bool { return req.Path == "/v1/invoiceitems" })
	ended := make(chan error, 1)
	go func() { ended <- r.consume(t.Context(), params) }()
	r.await("the customers' scan", func() bool { return r.count(scannedOf("customer")) == 1 })
	release()
	want(t, "error", <-ended, nil)
	want(t, "marked", r.isMarked("discount", discount), true)
}

func TestAReadWithNoStateGoesPastARemovedObjectThatFails(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "invoiceitem")
	r.config["start_date"] = "2001-01-01"
	ids := r.sim.Seed("invoiceitem", 150, nil)
	r.sync()
	r.state = protocol.State{}
	for _, id := range ids {
		r.sim.Delete("invoiceitem", id)
	}
	r.sim.Advance(time.Hour)
	mend := r.sim.Fail(when{Fetching: ids[149]}, broken)
	wantFailure(t, r.read(), protocol.TransientError, ids[149])
	want(t, "live rows", len(r.rows("invoiceitem")), 1)
	mend()
	r.sync()
	want(t, "fetches of the next run", r.sim.Count("/v1/invoiceitems/{invoiceitem}"), 1)
	r.wantTruth("invoiceitem")
}

// statelessStreams are those of which a mutator removes something.
var statelessStreams = []string{
	"coupon", "customer", "discount", "invoice", "invoice_line_item", "invoiceitem", "payment_method",
	"plan", "product", "review", "subscription", "subscription_item", "tax_id",
}

func TestAReadWithNoStateLeavesNoStaleRow(t *testing.T) {
	setups := map[string]func(*rig){
		"whole lists": func(*rig) {},
		"start_date":  func(r *rig) { r.config["start_date"] = "2001-01-01" },
		"no test clocks": func(r *rig) {
			r.restrict("/v1/test_helpers/test_clocks")
			for _, clock := range r.sim.IDs("test_helpers_test_clock") {
				r.sim.Silently().Delete("test_helpers_test_clock", clock)
			}
		},
	}
	for name, setup := range setups {
		for i, pause := range []time.Duration{0, time.Minute, 29 * day} {
			t.Run(fmt.Sprintf("%s, %v later", name, pause), func(t *testing.T) {
				r := newRig(t, stripesim.Options{}, statelessStreams...)
				r.sim.Freeze()
				r.sim.Populate(8)
				setup(r)
				mutator := r.sim.NewMutator(uint64(i), stripesim.Mischief{Indirect: 0.1})
				for range 2 {
					r.sync()
					r.state = protocol.State{}
					for range 150 {
						mutator.Step()
					}
					r.sim.Advance(pause)
				}
				r.sync()
				r.wantTruth(r.streams...)
			})
		}
	}
}
