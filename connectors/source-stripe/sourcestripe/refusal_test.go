package sourcestripe_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

type when = stripesim.When

func asDefault(s *protocol.ConfiguredStream) { s.Implicit = true }

func TestAListThatGetsA400IsRefusedInAnyWords(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "tax_registration", "customer")
	r.tweak = asDefault
	r.sim.Fail(when{Path: "/v1/tax/registrations"}, stripesim.TaxUnsupported())
	for range 2 {
		r.sync()
		want(t, "skips", r.count(statusOf("tax_registration", protocol.StatusSkipped, "your country")), 1)
	}
	want(t, "requests for it in a second run", r.sim.Count("/v1/tax/registrations"), 0)
	r.tweak = nil
	wantFailure(t, r.read(), protocol.ConfigError, "your country")
}

func TestAListThatOneConnectedAccountLacksIsSkippedThere(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "tax_registration")
	r.tweak, r.config["connected_accounts"] = asDefault, []string{"all"}
	r.sim.Connect("acct_brazil")
	r.sim.Connect("acct_france").Create("tax_registration", nil)
	r.sim.Fail(when{Path: "/v1/tax/registrations", Account: "acct_brazil"}, stripesim.TaxUnsupported())
	r.sync()
	want(t, "rows", len(r.rows("tax_registration")), 1)
	want(t, "warnings", r.count(warning("acct_brazil: skipping tax_registration")), 1)
}

func TestA400AfterTheFirstPageIsNoRefusal(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "terminal_location")
	r.tweak = asDefault
	r.sim.Seed("terminal_location", 150, nil)
	r.sim.Intercept(func(req stripesim.Request) (fault stripesim.Fault) {
		if req.Query.Has("starting_after") {
			fault = stripesim.Fault{Status: http.StatusBadRequest, Message: "Something is wrong."}
		}
		return fault
	})
	wantFailure(t, r.read(), protocol.SystemError, "Something is wrong")
}

func TestChildrenAreRefusedForTheKeyOrForOneParent(t *testing.T) {
	const persons = "/v1/accounts/{account}/persons"
	uncoded := stripesim.Fault{Status: http.StatusForbidden, Message: "No."}
	for name, tc := range map[string]struct {
		when  when
		fault stripesim.Fault
	}{
		"by its code":      {when{Endpoint: persons}, stripesim.MorePermissions("connected_account_read")},
		"for every parent": {when{Endpoint: persons}, uncoded},
		"with a 400":       {when{Endpoint: persons}, stripesim.Fault{Status: http.StatusBadRequest, Message: "No."}},
		"for one parent":   {when{Path: "/v1/accounts/acct_a/persons"}, uncoded},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "person")
			for _, account := range []string{"acct_a", "acct_b"} {
				r.sim.Connect(account)
				r.sim.Create("person", fields{"account": account})
			}
			r.sim.Fail(tc.when, tc.fault)
			if tc.when.Endpoint != "" {
				wantFailure(t, r.read(), protocol.ConfigError, persons)
				return
			}
			r.syncLater()
			want(t, "rows", len(r.rows("person")), 1)
			want(t, "is warned of", r.count(warning("person lacks the rows of acct_a")) > 0, true)
			want(t, "sweeps", r.count(sweepOf("person")), 0)
		})
	}
}

func TestADetachedLegacySourceIsNoLongerTheCustomers(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusNotFound} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "payment_method")
			customer := r.sim.Create("customer", nil)
			r.sim.Create("payment_method", fields{"id": "src_1", "customer": customer})
			r.sync()
			want(t, "methods", len(r.rows("payment_method", "customer", customer)), 1)
			r.sim.Update("payment_method", "src_1", fields{"customer": nil})
			r.sim.Fail(when{Fetching: "src_1"}, stripesim.Fault{Status: status, Message: "Not any more."})
			r.sync()
			want(t, "methods once it is detached", len(r.rows("payment_method", "customer", customer)), 0)
		})
	}
}

func TestOlderCustomersPaymentMethodsAreFound(t *testing.T) {
	for name, newer := range map[string]int{"behind a page": 100, "behind many": 1500} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{HidePaymentMethods: true}, "payment_method")
			r.tweak = asDefault
			older := max(200, newer)
			customers := r.sim.Seed("customer", older+newer, func(int) fields { return fields{"default_source": nil} })
			r.sim.Seed("payment_method", older, func(i int) fields { return fields{"customer": customers[i]} })
			r.sync()
			want(t, "rows", len(r.rows("payment_method")), older)
		})
	}
}

func TestAnAccountWithoutPaymentMethodsPaysForOneSample(t *testing.T) {
	const perCustomer = "/v1/customers/{customer}/payment_methods"
	r := newRig(t, stripesim.Options{HidePaymentMethods: true}, "payment_method")
	r.tweak = asDefault
	r.sim.Seed("customer", 300, nil)
	r.sync()
	wantAtMost(t, "customers asked", r.sim.Count(perCustomer), 50)
	for range 3 {
		r.sim.Advance(25 * time.Hour)
		r.sync()
		want(t, "customers asked on a later day", r.sim.Count(perCustomer), 0)
	}
}

func TestCreditIsReadForEachCustomerThatHasAGrant(t *testing.T) {
	const stream = "billing_credit_balance_transaction"
	for name, tweak := range map[string]func(*protocol.ConfiguredStream){"default": asDefault, "named": nil} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{CreditNeedsCustomer: true}, stream)
			r.tweak = tweak
			customers := r.sim.Seed("customer", 20, nil)
			for _, i := range []int{0, 0, 1} {
				r.sim.GrantCredit(customers[i])
			}
			r.sync()
			want(t, "rows", len(r.rows(stream)), 3)
			wantAtMost(t, "lists: two without a customer, and one for each", r.sim.Count("/v1/billing/credit_balance_transactions"), 4)
			r.sim.GrantCredit(customers[2])
			r.sync()
			r.wantTruth(stream)
			want(t, "warnings", r.count(warning("")), 0)
		})
	}
}

func TestAnOrganizationsKeyReadsTheAccountThatIsNamed(t *testing.T) {
	for key, livemode := range map[string]string{stripesim.OrgKey: "false", stripesim.OrgLiveKey: "true"} {
		t.Run(key, func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "customer")
			account := map[string]*stripesim.Account{"false": r.sim.Account, "true": r.sim.Live()}[livemode]
			own, connected := account.Create("customer", nil), account.Connect("acct_2").Create("customer", nil)
			r.config["api_key"], r.config["connected_accounts"] = key, []string{"acct_2"}
			wantFailure(t, r.check(), protocol.ConfigError, "set account_id")
			r.config["account_id"] = "acct_stranger"
			wantFailure(t, r.check(), protocol.ConfigError, "organization")
			r.config["account_id"] = stripesim.AccountID
			r.sync()
			want(t, "mode", r.row("customer", own).field("_livemode"), livemode)
			want(t, "account", r.row("customer", own).field("_account_id"), stripesim.AccountID)
			want(t, "the connected account", r.row("customer", connected).field("_account_id"), "acct_2")
		})
	}
}

func TestAccountsShareAnOriginBecauseEverySweepNamesItsOwn(t *testing.T) {
	r := newRig(t, stripesim.Options{})
	r.sim.Populate(2)
	r.sync()
	sweeps := r.messages
	r.sim.Delete("customer", r.sim.IDs("customer")[0])
	r.sync()
	for _, m := range append(sweeps, r.messages...) {
		if s := m.Sweep; s != nil {
			want(t, "the scope of a sweep of "+s.Stream, string(s.Where["_account_id"])+string(s.Where["_livemode"]), `"acct_simulator"false`)
		}
	}
	want(t, "a parent's children were swept", r.count(sweepOf("tax_id")), 1)
	for _, s := range r.catalog.Streams {
		want(t, "the origin of "+s.Stream.Name, s.Stream.Metadata.Origin, "stripe")
	}
}
