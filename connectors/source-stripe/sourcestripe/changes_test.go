package sourcestripe_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

func TestChangesBetweenRunsArrive(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "invoice", "price", "customer")
	invoice := r.sim.Seed("invoice", 1, func(int) fields { return fields{"status": "draft"} })[0]
	tiers := json.RawMessage(`[{"unit_amount":500,"up_to":null}]`)
	price := r.sim.Seed("price", 1, func(int) fields { return fields{"billing_scheme": "tiered", "tiers": tiers} })[0]
	r.sync()
	r.sim.As("invoice.paid").Update("invoice", invoice, fields{"status": "paid"})
	r.sim.Update("price", price, fields{"nickname": "new"})
	customer := r.sim.Create("customer", nil)
	r.sync()
	want(t, "status", r.row("invoice", invoice).field("status"), "paid")
	want(t, "nickname", r.row("price", price).field("nickname"), "new")
	want(t, "tiers", r.row("price", price).field("tiers"), string(tiers))
	want(t, "the new customer", r.row("customer", customer) != nil, true)
	want(t, "lists", r.sim.Count("/v1/invoices", "/v1/prices", "/v1/customers"), 0)
}

func TestEventsOfOneSecondEndInThePresent(t *testing.T) {
	for name, order := range map[string][]int{"in order": {0, 1, 0}, "reversed": {1, 0, 1}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "subscription")
			r.sim.Freeze()
			id := r.sim.Seed("subscription", 1, func(int) fields { return fields{"status": "trialing"} })[0]
			r.sync()
			payloads := []json.RawMessage{r.sim.Payload("subscription", id)}
			r.sim.Silently().Update("subscription", id, fields{"status": "active"})
			payloads = append(payloads, r.sim.Payload("subscription", id))
			for _, i := range order {
				r.sim.Emit("customer.subscription.updated", payloads[i], r.sim.Now())
				r.sync()
				want(t, "status", r.row("subscription", id).field("status"), "active")
			}
		})
	}
}

func TestChildrenAreCompletePastTheFirstPage(t *testing.T) {
	for _, by := range []string{"scan", "event"} {
		t.Run(by, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "invoice", "invoice_line_item", "subscription_item")
			if by == "event" {
				r.sync()
			}
			short, long := r.sim.Create("invoice", fields{"lines": 11}), r.sim.Create("invoice", fields{"lines": 101})
			subscription := r.sim.Create("subscription", fields{"items": 15})
			r.sync()
			want(t, "lines", len(r.rows("invoice_line_item", "invoice", short)), 11)
			want(t, "lines", len(r.rows("invoice_line_item", "invoice", long)), 101)
			want(t, "items", len(r.rows("subscription_item", "subscription", subscription)), 15)
			want(t, "the invoice's own list says that it is cut", r.row("invoice", long).field("lines", "has_more"), "true")
		})
	}
}

func TestDeletionsAreMarked(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer", "invoice", "invoice_line_item", "tax_id")
	ids := r.sim.Seed("customer", 4, nil)
	r.sim.Silently().Create("tax_id", fields{"customer": ids[0]})
	invoice := r.sim.Seed("invoice", 1, func(int) fields { return fields{"status": "draft", "lines": 3} })[0]
	r.sync()

	older := r.sim.Payload("customer", ids[0])
	r.sim.Delete("customer", ids[0])
	r.sim.Delete("invoice", invoice)
	r.sync()
	want(t, "marked after its event", r.isMarked("customer", ids[0]), true)
	want(t, "children left", len(r.rows("invoice_line_item"))+len(r.rows("tax_id")), 0)

	r.sim.Emit("customer.updated", older, r.sim.Now().Add(-2*time.Second))
	r.sync()
	want(t, "marked after an older update", r.isMarked("customer", ids[0]), true)

	r.sim.Silently().Delete("customer", ids[1])
	r.reconcile()
	want(t, "marked after a reconcile", r.isMarked("customer", ids[1]), true)
	r.wantTruth(r.streams...)
}

func TestARemovedChildGoesAndARecreatedObjectReturns(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "subscription_item", "coupon")
	r.sim.Freeze() // so every stamp is a tie
	subscription := r.sim.Create("subscription", fields{"items": 2})
	r.sim.Create("coupon", fields{"id": "SAVE10"})
	r.sync()
	r.sim.Delete("subscription_item", r.sim.Children("subscription_item", subscription)[0])
	r.sim.Delete("coupon", "SAVE10")
	r.sync()
	want(t, "items", len(r.rows("subscription_item")), 1)
	want(t, "coupon marked", r.isMarked("coupon", "SAVE10"), true)
	r.sim.Create("coupon", fields{"id": "SAVE10", "name": "again"})
	r.sync()
	want(t, "coupon", r.row("coupon", "SAVE10").field("name"), "again")
}

func TestEndingAndDetachingAreUpdates(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "subscription", "payment_method")
	subscription := r.sim.Create("subscription", nil)
	method := r.sim.Create("payment_method", fields{"customer": r.sim.Create("customer", nil)})
	r.sync()
	r.sim.As("customer.subscription.deleted").Update("subscription", subscription, fields{"status": "canceled"})
	r.sim.As("payment_method.detached").Update("payment_method", method, fields{"customer": nil})
	for _, run := range []func(){r.sync, r.reconcile} {
		run()
		want(t, "status", r.row("subscription", subscription).field("status"), "canceled")
		want(t, "customer", r.row("payment_method", method).field("customer"), "null")
	}
}

func TestDiscountsFollowTheirOwners(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "discount", "subscription", "customer")
	customer := r.sim.Create("customer", nil)
	subscription := r.sim.Create("subscription", fields{"customer": customer})
	own := r.sim.Create("discount", fields{"customer": customer})
	r.sync()
	other := r.sim.Create("discount", fields{"customer": customer, "subscription": subscription})
	r.sim.Delete("discount", own)
	r.sync()
	want(t, "removed", r.isMarked("discount", own), true)
	want(t, "owner", r.row("discount", other).field("_parent_id"), subscription)
	want(t, "the owner's own field", r.row("subscription", subscription).field("discounts"), fmt.Sprintf("[%q]", other))
}

func TestReconcileFindsWhatHadNoEvent(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "subscription", "payment_method", "plan", "price", "review")
	quiet := r.sim.Silently()
	subscription := quiet.Create("subscription", fields{"status": "active"})
	method := quiet.Create("payment_method", fields{"customer": quiet.Create("customer", nil)})
	plan, price, review := quiet.Create("plan", nil), quiet.Create("price", nil), quiet.Create("review", fields{"open": true})
	r.sync()
	quiet.Update("subscription", subscription, fields{"status": "canceled"})
	quiet.Update("payment_method", method, fields{"customer": nil})
	quiet.Update("review", review, fields{"open": false})
	quiet.Delete("plan", plan)
	quiet.Delete("price", price)
	r.reconcile()
	want(t, "status", r.row("subscription", subscription).field("status"), "canceled")
	want(t, "a detached method's customer", r.row("payment_method", method).field("customer"), "null")
	want(t, "a closed review", r.row("review", review).field("open"), "false")
	want(t, "plan and price marked", r.isMarked("plan", plan) && r.isMarked("price", price), true)
	r.sync()
	want(t, "requests of the run after", r.sim.Count(), 2)
}

func TestAKilledScanForgetsNoRowThatReconcileMustFetch(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "review")
	ids := r.sim.Seed("review", 150, func(int) fields { return fields{"open": true} })
	r.stopAt = afterRecords("review", 1, checkpointOf("review"))
	want(t, "the first run", r.read(), errKilled)
	r.stopAt = nil
	r.sync()
	r.sim.Silently().Update("review", ids[149], fields{"open": false})
	r.reconcile()
	want(t, "a closed review of the first page", r.row("review", ids[149]).field("open"), "false")
}

func TestEveryItemsPriceJoins(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "price", "subscription_item")
	quiet := r.sim.Silently()
	var prices, items []string
	for _, price := range []fields{
		{"active": true}, {"active": false},
		{"active": false, "billing_scheme": "per_unit", stripesim.Inline: true}, {"active": true, stripesim.Inline: true},
	} {
		prices = append(prices, quiet.Create("price", price))
		subscription := quiet.Create("subscription", fields{"items": 0})
		items = append(items, quiet.Create("subscription_item", fields{"subscription": subscription, "price": prices[len(prices)-1]}))
	}
	for i, run := range []func(){r.sync, r.reconcile} {
		run()
		for _, item := range r.rows("subscription_item") {
			want(t, "an item's price is there", r.row("price", item.field("price", "id")) != nil, true)
		}
		want(t, "records, of which a reconciliation spares the one that took a request", r.count(recordOf("price")), 4-i)
		wantAtMost(t, "prices fetched by id", r.sim.Count("/v1/prices/{price}"), 2)
		quiet.Update("subscription_item", items[2], fields{"quantity": 2})
	}
	quiet.Delete("subscription_item", items[3])
	r.reconcile()
	want(t, "prices, of which nothing names the last", len(r.rows("price")), 4)
}

func TestPaymentMethodsArriveHoweverTheirListBehaves(t *testing.T) {
	for _, tc := range []struct {
		name        string
		hide, named bool
	}{{"empty list, named", true, true}, {"empty list, default", true, false}, {"full list, named", false, true}, {"full list, default", false, false}} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{HidePaymentMethods: tc.hide}, "payment_method")
			r.tweak = func(s *protocol.ConfiguredStream) { s.Implicit = !tc.named }
			customer := r.sim.Seed("customer", 1, nil)[0]
			r.sim.Seed("payment_method", 2, func(i int) fields { return fields{"customer": customer, "type": []string{"card", "sepa_debit"}[i]} })
			r.sync()
			want(t, "payment methods", r.count(recordOf("payment_method")), 2)
			want(t, "asked customer by customer", r.sim.Count("/v1/customers/{customer}/payment_methods") > 0, tc.hide || tc.named)
		})
	}
}

func TestObjectsOnTestClocksArriveAndGo(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer", "subscription", "invoice", "invoice_line_item")
	clock := r.sim.Create("test_helpers_test_clock", nil)
	customer := r.sim.Create("customer", fields{"test_clock": clock})
	r.sim.Create("subscription", fields{"customer": customer, "test_clock": clock})
	r.sim.Create("invoice", fields{"customer": customer, "test_clock": clock})
	for _, run := range []func(){r.sync, r.reconcile} {
		run()
		want(t, "rows", len(r.rows("customer"))+len(r.rows("subscription"))+len(r.rows("invoice")), 3)
	}
	r.sim.Delete("test_helpers_test_clock", clock)
	r.sim.Advance(2 * time.Second)
	r.sync()
	r.wantTruth(r.streams...)
}

func TestAReadWithNoStateFindsADeletedCustomersInvoicesOnATestClock(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "invoice")
	customer := r.sim.Create("customer", fields{"test_clock": r.sim.Create("test_helpers_test_clock", nil)})
	r.sim.Create("invoice", fields{"customer": customer})
	r.sim.Delete("customer", customer)
	r.sim.Advance(time.Hour)
	r.sync()
	r.wantTruth("invoice")
}

func TestADeletedCustomersInvoicesOnATestClockRemain(t *testing.T) {
	for name, listed := range map[string]bool{"listed once": true, "seen only in events": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "invoice", "invoice_line_item")
			r.sync()
			clock := r.sim.Create("test_helpers_test_clock", nil)
			account := map[bool]*stripesim.Account{true: r.sim.Silently(), false: r.sim.Account}[listed]
			customer := account.Create("customer", fields{"test_clock": clock})
			account.Create("invoice", fields{"customer": customer})
			draft := account.Create("invoice", fields{"customer": customer})
			if listed {
				r.reconcile()
			}
			account.Delete("customer", customer)
			r.sync()
			r.sim.Silently().Delete("invoice", draft)
			r.sim.Advance(time.Hour)
			r.reconcile()
			want(t, "invoices", len(r.rows("invoice")), 1)
			want(t, "lines", len(r.rows("invoice_line_item")), 1)

			r.sim.Intercept(func(req stripesim.Request) (fault stripesim.Fault) {
				if req.Query.Get("customer") == customer {
					fault = stripesim.Fault{Status: http.StatusBadRequest, Code: "resource_missing", Message: "No such customer."}
				}
				return fault
			})
			r.sim.Advance(time.Hour)
			r.reconcile()
			want(t, "invoices, if Stripe takes no deleted customer as a filter", len(r.rows("invoice")), 1)
			want(t, "warnings", r.count(warning("may miss deletions")), 1)

			r.sim.Delete("test_helpers_test_clock", clock)
			r.sim.Advance(time.Hour)
			r.sync()
			want(t, "invoices once the clock is gone", len(r.rows("invoice")), 0)
			want(t, "the state still names the customer", strings.Contains(string(r.state.Global), customer), false)
		})
	}
}

func TestACopyInsideAnItemDoesNotReviveADeletedPrice(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "price", "subscription_item")
	price := r.sim.Create("price", fields{"active": false, "billing_scheme": "per_unit"})
	subscription := r.sim.Create("subscription", fields{"items": 0})
	r.sim.Create("subscription_item", fields{"subscription": subscription, "price": price})
	r.sync()
	r.sim.Delete("price", price)
	r.sync()
	r.sim.Update("subscription", subscription, fields{"description": "new"})
	r.sync()
	want(t, "marked after an event of its subscription", r.isMarked("price", price), true)
	r.reconcile()
	want(t, "marked after a scan", r.isMarked("price", price), true)
}

func TestACatchUpThatIsKilledGoesOn(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "file")
	ids := r.sim.Seed("file", 1000, nil)
	r.sync()
	for _, id := range ids {
		for range 10 {
			r.sim.Emit("file.created", map[string]string{"object": "file", "id": id}, r.sim.Now())
		}
		r.sim.Silently().Update("file", id, fields{"title": "new"})
		r.sim.Advance(time.Second)
	}
	r.sim.Advance(time.Hour)
	r.stopAt = afterRecords("file", 600, checkpointOf(""))
	want(t, "the first run", r.read(), errKilled)
	r.stopAt = nil
	r.sync()
	want(t, "rows changed", len(r.rows("file", "title", "new")), 1000)
	wantAtMost(t, "fetches of the second run", r.sim.Count("/v1/files/{file}"), 410)
	wantAtMost(t, "pages of the second run", r.sim.Count("/v1/events"), 42)
}

func TestACursorPastRetentionScansAgain(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer")
	ids := r.sim.Seed("customer", 2, nil)
	r.sync()
	r.sim.Update("customer", ids[0], fields{"name": "new"})
	r.sim.Delete("customer", ids[1])
	r.sim.Advance(31 * 24 * time.Hour)
	r.sync()
	r.wantTruth("customer")
	want(t, "warnings", r.count(warning("30 days")), 1)
}

func TestInputTakesBareAndWrappedEvents(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer")
	r.sim.Seed("customer", 5, nil)
	r.sim.Create("customer", nil)
	r.sim.Create("customer", nil)
	r.sim.Delete("customer", r.sim.Create("customer", nil))
	r.sim.Live().Create("customer", nil)
	events := r.sim.Events()
	r.input = protocol.ReadInput(strings.NewReader(fmt.Sprintf("\ufeff%s\r\n\r\n"+`{"detail-type":"customer.created","detail":%s}`+"\n%s\n%s",
		events[0], events[1], events[3], r.sim.Live().Events()[0])))
	r.sync()
	want(t, "rows", len(r.rows("customer")), 2)
	want(t, "records, one a deletion", r.count(recordOf("customer")), 3)
	want(t, "warnings", r.count(warning("another account or mode")), 1)
	want(t, "counts of what was ignored", r.count(warning("1 of the input's 4 events")), 1)
	want(t, "lists", r.sim.Count("/v1/customers", "/v1/events"), 0)
	want(t, "skips of a stream that was never scanned", r.count(statusOf("customer", protocol.StatusSkipped, "without --input")), 1)

	r.input = nil
	r.sync()
	r.input = protocol.ReadInput(strings.NewReader(string(events[0])))
	r.sync()
	want(t, "complete once it has been", r.count(statusOf("customer", protocol.StatusComplete, "")), 1)

	r.input = protocol.ReadInput(strings.NewReader(string(events[0]) + "\n" + `{"id":"cus_1"}`))
	wantFailure(t, r.read(), protocol.SystemError, "event 2 of the input: it is not a Stripe event")
	want(t, "records before the bad event", r.count(recordOf("customer")), 1)
}

func TestInputCountsAsAppliedOnlyOnceItsRowsAreSent(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer")
	r.sim.Create("customer", nil)
	slow := r.sim.Create("customer", nil)
	r.sim.Create("customer", nil)
	applied := func(count int64) func(protocol.Message) bool {
		return func(m protocol.Message) bool { return m.SourceState != nil && m.SourceState.InputApplied == count }
	}
	events := r.sim.Events()
	r.input = protocol.ReadInput(strings.NewReader(fmt.Sprintf("%s\n%s\n%s\n%[3]s", events[0], events[1], events[2])))
	_, release := r.hold(func(request stripesim.Request) bool { return strings.HasSuffix(request.Path, slow) })
	ended := make(chan error, 1)
	go func() { ended <- r.read() }()
	r.await("the count to reach the slow event", func() bool {
		return r.count(applied(1)) == 1 && r.row("customer", slow) == nil && len(r.rows("customer")) == 2
	})
	want(t, "counts past the slow event", r.count(applied(2))+r.count(applied(3))+r.count(applied(4)), 0)
	release()
	want(t, "error", <-ended, nil)
	want(t, "counts of all the events", r.count(applied(4)), 1)
}

func TestConnectedAccountsShareTheTables(t *testing.T) {
	for name, accounts := range map[string][]string{"all": {"all"}, "named": {"acct_a", "acct_b"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "coupon", "account")
			r.config["connected_accounts"] = accounts
			a, b := r.sim.Connect("acct_a"), r.sim.Connect("acct_b")
			for _, account := range []*stripesim.Account{r.sim.Account, a, b} {
				account.Create("coupon", fields{"id": "SAVE10"})
			}
			r.sync()
			want(t, "coupons", len(r.rows("coupon")), 3)
			want(t, "accounts, the own one too", len(r.rows("account", "_account_id", stripesim.AccountID)), 3)
			a.Delete("coupon", "SAVE10")
			b.Update("coupon", "SAVE10", fields{"name": "b's"})
			for _, run := range []func(){r.sync, r.reconcile} {
				run()
				want(t, "coupons", len(r.rows("coupon")), 2)
				want(t, "the changed one's account", r.rows("coupon", "name", "b's")[0].field("_account_id"), "acct_b")
			}
			r.config["connected_accounts"] = []string{"acct_stranger"}
			wantFailure(t, r.read(), protocol.ConfigError, "acct_stranger is connected")
		})
	}
}
