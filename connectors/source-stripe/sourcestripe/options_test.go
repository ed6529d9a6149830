package sourcestripe_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stripe/stripe-mock/embedded"

	"github.com/syncengine/sync-engine/connectors/source-stripe/internal/catalog"
	"github.com/syncengine/sync-engine/connectors/source-stripe/sourcestripe"
	"github.com/syncengine/sync-engine/internal/testkit/pgtest"
	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

func TestASpecFileDescribesItsOwnVersion(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer")
	spec := bytes.ReplaceAll(embedded.OpenAPISpec, []byte(stripesim.APIVersion), []byte(stripesim.OldAPIVersion))
	spec = bytes.ReplaceAll(spec, []byte(`"delinquent"`), []byte(`"in_arrears"`))
	path := filepath.Join(t.TempDir(), "spec3.json")
	if err := os.WriteFile(path, spec, 0o600); err != nil {
		t.Fatal(err)
	}
	r.config["openapi_spec"], r.config["api_version"] = path, stripesim.OldAPIVersion
	r.sim.Seed("customer", 1, nil)
	r.sync()
	want(t, "the file's field is in the schema", strings.Contains(string(r.catalog.Streams[0].Stream.JSONSchema), "in_arrears"), true)
	want(t, "warnings", r.count(warning("")), 0)
	want(t, "polls, since customers still have events", r.sim.Count("/v1/events"), 2)
	r.wantTruth("customer")
}

func TestReadsThatShareADatabaseShareTheLimit(t *testing.T) {
	const readers, perSecond = 4, 20
	r := newRig(t, stripesim.Options{}, "terminal_location")
	r.config["rate_limit_database_url"], r.config["endpoint_rate_limit"] = pgtest.URL(t), perSecond
	r.sim.Seed("terminal_location", 1000, nil)
	params := r.readParams()
	start := time.Now()
	var wg sync.WaitGroup
	for range readers {
		wg.Go(func() {
			if err := r.consume(t.Context(), params); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	pages := r.sim.Count("/v1/terminal/locations")
	want(t, "pages", pages, readers*10)
	if took := time.Since(start); took < time.Duration(pages-1)*time.Second/perSecond {
		t.Errorf("%d requests took only %v", pages, took)
	}
}

func TestAccountLookUpsShareTheLimitToo(t *testing.T) {
	const readers, perSecond = 6, 4
	r := newRig(t, stripesim.Options{}, "terminal_location")
	r.config["rate_limit_database_url"], r.config["rate_limit"] = pgtest.URL(t), perSecond
	params := r.readParams()
	earlier, start := len(r.sim.Requests()), time.Now()
	var wg sync.WaitGroup
	for range readers {
		wg.Go(func() {
			if err := r.consume(t.Context(), params); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	took, requests := time.Since(start), r.sim.Requests()[earlier:]
	var lastLookUp time.Duration
	for _, request := range requests {
		if request.Path == "/v1/account" {
			lastLookUp = max(lastLookUp, request.Time.Sub(start))
		}
	}
	if lastLookUp < (readers-1)*time.Second/perSecond || took < time.Duration(len(requests)-1)*time.Second/perSecond {
		t.Errorf("%d look-ups came within %v, and all %d requests within %v", readers, lastLookUp, len(requests), took)
	}
}

func TestABusyAccountIsPolledWithAShortOverlapBetweenFullOnes(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "customer")
	ids := r.sim.Seed("customer", 2, nil)
	for range 300 {
		r.sim.Emit("balance.available", fields{"object": "balance"}, r.sim.Now().Add(-2*time.Minute))
	}
	stop := r.follow()
	r.awaitCaughtUp("customer")
	r.await("a poll of the last few seconds", func() bool {
		return slices.ContainsFunc(r.sim.Requests(), func(req stripesim.Request) bool { return req.Path == "/v1/events" && req.Objects == 0 })
	})
	r.sim.Silently().Update("customer", ids[0], fields{"name": "late"})
	r.sim.Emit("customer.updated", r.sim.Payload("customer", ids[0]), r.sim.Now().Add(-time.Minute))
	r.sim.Advance(time.Hour)
	r.sim.Update("customer", ids[1], fields{"name": "prompt"})
	r.await("the prompt change", func() bool { return r.row("customer", ids[1]).field("name") == "prompt" })
	stop()
	r.sync()
	r.wantTruth("customer")
}

func TestAStreamWithTooManyRowsToConfirmSaysSo(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "review")
	r.sim.Seed("review", 5001, func(int) fields { return fields{"open": true} })
	r.sync()
	wantAtMost(t, "bytes of global state", len(r.state.Global), 1000)
	r.state.Streams = nil
	r.stopAt = recordOf("review")
	want(t, "the reconcile", r.read(), errKilled)
	want(t, "warnings", r.count(warning("review has over 5000 rows")), 1)
}

func TestAnItemsDiscountBelongsToItsSubscription(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "discount")
	subscription := r.sim.Create("subscription", fields{"items": 0})
	r.sim.Create("subscription_item", fields{"subscription": subscription, "discounts": []string{"di_item"}})
	r.sim.Create("subscription", nil)
	r.sim.Intercept(func(req stripesim.Request) (fault stripesim.Fault) {
		if req.Path == "/v1/subscription_items" && req.Query.Get("expand[]") == "data.discounts" {
			fault.Body = `{"data":[{"id":"si_1","discounts":[{"id":"di_item","object":"discount","customer":"cus_1","subscription_item":"si_1"}]}],"has_more":false}`
		}
		return fault
	})
	r.syncLater()
	want(t, "owner", r.row("discount", "di_item").field("_parent_id"), subscription)
	want(t, "requests for items", r.sim.Count("/v1/subscription_items"), 1)
}

func TestTheSuggestedVersionIsTheBuiltInOne(t *testing.T) {
	spec, err := sourcestripe.New().Spec(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want(t, "examples", string(protocol.Lookup(spec.Config, "properties", "api_version", "examples")), `["`+catalog.Embedded().Version+`"]`)
}
