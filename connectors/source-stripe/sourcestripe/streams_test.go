package sourcestripe_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

func TestAPayoutIsLinkedToItsTransactionsOnceReconciled(t *testing.T) {
	const stream = "payout_balance_transaction"
	r := newRig(t, stripesim.Options{}, stream)
	transactions := r.sim.Seed("balance_transaction", 153, nil)
	old := r.sim.PayOut(nil, transactions[3:]...)
	r.sim.ReconcilePayout(old)
	r.sim.PayOutManually(nil)
	payout := r.sim.PayOut(nil, transactions[:2]...)
	r.syncLater()
	want(t, "rows", len(r.rows(stream)), 150)
	want(t, "lists of transactions", r.sim.Count("/v1/balance_transactions"), 2)

	r.sim.ReconcilePayout(payout)
	r.sync()
	want(t, "rows of the new payout", len(r.rows(stream, "payout", payout)), 2)
	for _, id := range transactions[:2] {
		want(t, "the payout of "+id, r.rows(stream, "balance_transaction", id)[0].field("payout"), payout)
	}
}

func TestTheOwnAccountHasARowThatNoSweepTakes(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "account")
	r.sim.Connect("acct_a")
	r.sync()
	r.sim.Update("account", stripesim.AccountID, fields{"email": "new@example.com"})
	for _, run := range []func(){r.sync, r.reconcile} {
		r.sim.Advance(time.Minute)
		run()
		want(t, "rows", len(r.rows("account")), 2)
		want(t, "email", r.row("account", stripesim.AccountID).field("email"), "new@example.com")
	}
	want(t, "sweeps", r.count(sweepOf("account")), 1)
}

func TestEachAccountHasOneBalance(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "balance")
	r.config["connected_accounts"] = []string{"all"}
	other := r.sim.Connect("acct_a")
	r.sync()
	for name, change := range map[string]func(fields){
		"its own event": other.SetBalance,
		"a charge":      func(f fields) { other.Silently().SetBalance(f); other.Create("charge", nil) },
		"a day":         func(f fields) { other.Silently().SetBalance(f); r.sim.Advance(25 * time.Hour) },
	} {
		change(fields{"pending": []fields{{"currency": name}}})
		r.sync()
		want(t, "rows", len(r.rows("balance", "id", "balance")), 2)
		want(t, "after "+name, r.rows("balance", "_account_id", "acct_a")[0].field("pending"), fmt.Sprintf(`[{"currency":%q}]`, name))
		r.sync()
		want(t, "requests of an idle run", r.sim.Count("/v1/balance"), 0)
	}
}

func TestMandatesComeWithWhatNamesThem(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "mandate", "charge", "setup_intent")
	customer := r.sim.Create("customer", nil)
	for range 2 { // by scans, then by events
		setUp, intent := r.sim.SetUpMandate(customer, nil)
		charged, _ := r.sim.ChargeUnderMandate(customer, nil)
		r.sync()
		want(t, "both have rows", r.row("mandate", setUp) != nil && r.row("mandate", charged) != nil, true)
		want(t, "fetches", r.sim.Count("/v1/mandates/{mandate}"), 1)
		want(t, "the intent's own field", r.row("setup_intent", intent).field("mandate"), setUp)
		r.sim.Update("mandate", charged, fields{"status": "inactive"})
		r.sync()
		r.wantTruth("mandate")
	}
}

func TestUsageIsReadByMeterCustomerAndDay(t *testing.T) {
	const stream = "billing_meter_event_summary"
	r := newRig(t, stripesim.Options{}, stream)
	r.sim.Freeze() // so that all of today's usage is of one day
	meters, customers := r.sim.Seed("billing_meter", 2, nil), r.sim.Seed("customer", 3, nil)
	for day := range 120 {
		r.sim.RecordUsage(meters[0], customers[0], r.sim.Now().Add(-time.Duration(day)*24*time.Hour), 1)
	}
	r.sim.RecordUsage(meters[1], customers[0], r.sim.Now(), 5)
	r.sim.RecordUsage(meters[1], customers[1], r.sim.Now(), 7)
	r.sync()
	want(t, "rows", len(r.rows(stream)), 122)
	r.sim.RecordUsage(meters[1], customers[1], r.sim.Now(), 1)
	r.sim.Advance(25 * time.Hour)
	r.sync()
	want(t, "rows a day later", len(r.rows(stream)), 122)
	want(t, "a day's sum", r.rows(stream, "customer", customers[1])[0].field("aggregated_value"), "8")
}

func TestAnUpgradeReadsOnlyTheNewStreamsFromTheStart(t *testing.T) {
	added := []string{"payout_balance_transaction", "balance", "mandate"}
	r := newRig(t, stripesim.Options{})
	r.sim.Populate(3)
	r.sim.PopulateExtras()
	r.sim.Advance(time.Hour)
	r.tweak = asDefault
	for _, s := range r.readParams().Catalog.Streams {
		if !slices.Contains(added, s.Stream.Name) {
			r.streams = append(r.streams, s.Stream.Name)
		}
	}
	r.sync()
	r.streams = nil
	r.sync()
	for _, stream := range added {
		want(t, stream+" has rows", len(r.rows(stream)) > 0, true)
	}
	want(t, "records of other streams", r.count(func(m protocol.Message) bool {
		return m.Record != nil && !slices.Contains(added, m.Record.Stream) && m.Record.Stream != "balance_transaction" // its pending rows
	}), 0)
	want(t, "lists of charges", r.sim.Count("/v1/charges"), 0)
}
