package sourcestripe_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

func pricing(price string) fields {
	return fields{"type": "price_details", "price_details": fields{"price": price}}
}

func TestAnIDInARowLeadsToARow(t *testing.T) {
	inline := fields{"active": false, "billing_scheme": "per_unit", stripesim.Inline: true}
	for _, tc := range []struct {
		stream, holder string
		hidden         fields
		naming         func(id string) fields
		fetches        int
	}{
		{"payment_method", "charge", fields{"customer": nil}, func(id string) fields { return fields{"payment_method": id} }, 1},
		{"payment_method", "payment_intent", fields{"customer": nil}, func(id string) fields { return fields{"payment_method": id} }, 0},
		{"payment_method", "setup_intent", fields{"customer": nil}, func(id string) fields { return fields{"payment_method": id} }, 0},
		{"price", "invoiceitem", inline, func(id string) fields { return fields{"pricing": pricing(id)} }, 1},
		{"price", "subscription_schedule", inline, func(id string) fields { return fields{"phases": []fields{{"items": []fields{{"price": id}}}}} }, 1},
		{"review", "payment_intent", fields{"open": false}, func(id string) fields { return fields{"review": id} }, 1},
	} {
		t.Run(tc.stream+" in "+tc.holder, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, tc.stream, tc.holder)
			for range 2 { // by a scan, then by events
				id := r.sim.Silently().Create(tc.stream, tc.hidden)
				r.sim.Create(tc.holder, tc.naming(id))
				r.sim.Create(tc.holder, tc.naming(id))
				r.sync()
				want(t, "it has a row", r.row(tc.stream, id) != nil, true)
				want(t, "fetches", r.sim.Count("/v1/"+tc.stream+"s/{"+tc.stream+"}"), tc.fetches)
				r.wantTruth(r.streams...)
			}
		})
	}
}

func TestADeletedCouponKeepsItsValuesWhileItsDiscountRuns(t *testing.T) {
	for _, owner := range []string{"customer", "subscription"} {
		t.Run(owner, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "coupon", "discount")
			coupon, customer := r.sim.Create("coupon", fields{"percent_off": 25}), r.sim.Create("customer", nil)
			discount := fields{"customer": customer, "source": fields{"type": "coupon", "coupon": coupon}}
			if owner == "subscription" {
				discount[owner] = r.sim.Create(owner, fields{"customer": customer})
			}
			id := r.sim.Create("discount", discount)
			r.sim.Delete("coupon", coupon)
			r.sync()
			want(t, "the discount's coupon", r.row("discount", id).field("source", "coupon"), coupon)
			want(t, "marked", r.isMarked("coupon", coupon), true)
			for _, row := range r.tables["coupon"] {
				want(t, "percent_off", row.field("percent_off"), "25")
			}
		})
	}
}

// inlinePricesOnLines makes invoices whose lines name inline prices by their ids alone.
func (r *rig) inlinePricesOnLines(n int) (prices []string) {
	prices = r.sim.Seed("price", n, func(int) fields { return fields{"active": false, stripesim.Inline: true} })
	invoices := r.sim.Seed("invoice", n, func(int) fields { return fields{"lines": 0} })
	r.sim.Seed("invoice_line_item", n, func(i int) fields { return fields{"invoice": invoices[i], "pricing": pricing(prices[i])} })
	return prices
}

func TestAReconciliationFetchesNoInlinePriceAgain(t *testing.T) {
	const fetches = "/v1/prices/{price}"
	r := newRig(t, stripesim.Options{}, "price", "invoice_line_item")
	r.inlinePricesOnLines(30)
	r.sync()
	want(t, "fetches", r.sim.Count(fetches), 30)
	r.reconcile()
	want(t, "fetches of a reconciliation", r.sim.Count(fetches), 0)
	want(t, "rows", len(r.rows("price")), 30)

	r.tweak = func(s *protocol.ConfiguredStream) { s.StorageID = "emptied" }
	clear(r.tables)
	r.reconcile()
	want(t, "rows of a table that was emptied", len(r.rows("price")), 30)
}

func TestInlinePricesAreReadAgainWithinAMonthAndNotAllAtOnce(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "price", "invoice_line_item")
	prices := r.inlinePricesOnLines(60)
	r.sync()
	for _, id := range prices {
		r.sim.Silently().Update("price", id, fields{"nickname": "new"})
	}
	fetches := 0
	for range 29 {
		r.sim.Advance(24 * time.Hour)
		r.sync()
		wantAtMost(t, "fetches of one run", r.sim.Count("/v1/prices/{price}"), 20)
		fetches += r.sim.Count("/v1/prices/{price}")
	}
	want(t, "fetches of the month", fetches, 60)
	want(t, "prices that have changed", len(r.rows("price", "nickname", "new")), 60)
}

func TestLookupsEndAtTheirLimitWithAWarning(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "payment_method", "charge")
	methods := r.sim.Seed("payment_method", 5200, func(int) fields { return fields{"customer": nil} })
	r.sim.Seed("charge", len(methods), func(i int) fields { return fields{"payment_method": methods[i]} })
	r.sync()
	wantAtMost(t, "fetches", r.sim.Count("/v1/payment_methods/{payment_method}"), 5150)
	want(t, "has the rows up to the limit", len(r.rows("payment_method")) >= 5000, true)
	want(t, "warnings", r.count(warning("payment_method has reached the limit of 5000")), 1)
}

func TestALookupThatFailsIsNoSuccessAndSparesItsHolder(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "payment_method", "charge")
	method := r.sim.Silently().Create("payment_method", fields{"customer": nil})
	r.sim.Create("charge", fields{"payment_method": method})
	r.fail("/v1/payment_methods/{payment_method}", http.StatusUnprocessableEntity)
	wantFailure(t, r.read(), protocol.SystemError, "/v1/payment_methods")
	r.wantTruth("charge")
}

func TestALookupThatIsTurnedDownCostsOnlyItsRow(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "payment_method", "charge")
	methods := r.sim.Seed("payment_method", 2, func(int) fields { return fields{"customer": nil} })
	r.sim.Seed("charge", 2, func(i int) fields { return fields{"payment_method": methods[i]} })
	r.sim.Fail(when{Fetching: methods[0]}, stripesim.Fault{Status: http.StatusForbidden, Message: "It is the platform's."})
	r.sync()
	want(t, "rows", len(r.rows("payment_method")), 1)
	want(t, "warnings", r.count(warning("payment_method lacks "+methods[0])), 1)
}

func TestAnAccountWithManySavedCardsLooksUpOnlyThoseOfGuests(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "payment_method", "charge")
	r.tweak = asDefault
	customer := r.sim.Create("customer", nil)
	saved := r.sim.Seed("payment_method", 5100, func(int) fields { return fields{"customer": customer} })
	r.sync()
	guests := r.sim.Silently().Create("payment_method", fields{"customer": nil})
	r.sim.Create("charge", fields{"customer": customer, "payment_method": saved[0]})
	r.sim.Create("charge", fields{"customer": nil, "payment_method": guests})
	r.sync()
	want(t, "fetches", r.sim.Count("/v1/payment_methods/{payment_method}"), 1)
	want(t, "the guest's has a row", r.row("payment_method", guests) != nil, true)
}

func TestACopyInsideAnItemDoesNotEraseAnArchivedPricesCurrencies(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "price", "checkout_session_line_item")
	r.sim.Seed("price", 5100, nil) // too many to remember which were listed
	price := r.sim.Create("price", fields{"active": false, "billing_scheme": "per_unit", "currency_options": fields{"eur": fields{"unit_amount": 7}}})
	r.sync()
	quiet := r.sim.Silently()
	quiet.Create("checkout_session_line_item", fields{"checkout_session": quiet.Create("checkout_session", fields{"line_items": 0}), "price": price})
	r.sync()
	want(t, "lines", len(r.rows("checkout_session_line_item")), 1)
	want(t, "amount in euros", r.row("price", price).field("currency_options", "eur", "unit_amount"), "7")
}

func TestAListedObjectThatWasLookedUpIsStillReconciled(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "charge", "review", "invoiceitem", "price")
	r.sync()
	quiet := r.sim.Silently()
	review, price := quiet.Create("review", fields{"open": true}), quiet.Create("price", nil)
	r.sim.Create("charge", fields{"review": review})
	r.sim.Create("invoiceitem", fields{"pricing": pricing(price)})
	r.sync()
	r.sim.Update("price", price, fields{"nickname": "new"})
	r.sync()
	quiet.Update("review", review, fields{"open": false})
	quiet.Delete("price", price)
	r.reconcile()
	want(t, "open", r.row("review", review).field("open"), "false")
	want(t, "the price is marked", r.isMarked("price", price), true)
}

func TestAnInlinePricesRowIsTheSameWhetherCopiedOrFetched(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "price", "subscription_item")
	id := r.sim.Seed("price", 1, func(int) fields { return fields{stripesim.Inline: true, "active": false} })[0]
	r.sim.Create("subscription_item", fields{"subscription": r.sim.Create("subscription", nil), "price": id})
	r.syncLater()
	want(t, "fetches", r.sim.Count("/v1/prices/{price}"), 0)
	fetched := r.sim.Expanded("price", id, "currency_options")
	if diff := cmp.Diff(decode(t, fetched), decode(t, protocol.Lookup(r.row("price", id).data, "currency_options"))); diff != "" {
		t.Errorf("currency_options (-fetched +copied):\n%s", diff)
	}
}

func TestALookupThatMeetsAnOutageIsNotForgotten(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "payment_method", "charge")
	for _, account := range []*stripesim.Account{r.sim.Silently(), r.sim.Account} { // met by the scan, and after an event
		method := r.sim.Silently().Create("payment_method", fields{"customer": nil})
		account.Create("charge", fields{"payment_method": method})
		mend := r.sim.Fail(when{Endpoint: "/v1/payment_methods/{payment_method}"}, broken)
		wantFailure(t, r.read(), protocol.TransientError, "/v1/payment_methods")
		mend()
		r.sync()
		want(t, "the method has a row", r.row("payment_method", method) != nil, true)
	}
}
