package sourcestripe_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

// front puts a server before the simulator that indents its replies, as Stripe
// does. Edit may change a request's query, or refuse it with a status and an error.
func (r *rig) front(edit func(path string, query url.Values) (status int, refusal fields)) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		query, reply := req.URL.Query(), httptest.NewRecorder()
		if status, refusal := edit(req.URL.Path, query); status != 0 {
			refusal["type"] = "invalid_request_error"
			reply.Header().Set("Date", r.sim.Now().UTC().Format(http.TimeFormat))
			reply.WriteHeader(status)
			want(r.t, "encoding", json.NewEncoder(reply).Encode(fields{"error": refusal}), nil)
		} else {
			req.URL.RawQuery = query.Encode()
			r.sim.ServeHTTP(reply, req)
		}
		var indented bytes.Buffer
		_ = json.Indent(&indented, reply.Body.Bytes(), "", "  ") // a request that was given up has no reply
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(reply.Code)
		_, _ = indented.WriteTo(w)
	}))
	r.t.Cleanup(server.Close)
	r.config["base_url"] = server.URL
}

func TestAServerThatKnowsOnlySomeResources(t *testing.T) {
	for name, refusal := range map[string]fields{
		"unrecognized":              {"message": "Unrecognized request URL (GET: /v1/x)."},
		"unrecognized, with a code": {"message": "Unrecognized request URL (GET: /v1/x).", "code": "resource_missing"},
		"not found":                 {"message": "Not found."},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, stripesim.Options{})
			r.sim.Advance(-1000 * time.Hour)
			r.front(func(path string, _ url.Values) (int, fields) {
				if slices.Contains([]string{"events", "customers", "invoices", "products"}, strings.Split(path, "/")[2]) {
					return 0, nil
				}
				return http.StatusNotFound, maps.Clone(refusal)
			})
			ids := r.sim.Seed("customer", 3, func(i int) fields { return fields{"created": 1_000_000 + i} })
			r.sim.Seed("invoice", 2, func(int) fields { return fields{"lines": 12} })
			r.sync()
			r.sim.Update("customer", ids[0], fields{"name": "new"})
			r.sim.Delete("customer", ids[1])
			r.sync()
			r.wantTruth("customer", "invoice", "invoice_line_item")
			want(t, "skips", r.count(statusOf("charge", protocol.StatusSkipped, "/v1/charges")), 1)
		})
	}
}

func TestAServerThatKnowsNoResourceFailsTheCheck(t *testing.T) {
	r := newRig(t, stripesim.Options{})
	r.front(func(string, url.Values) (int, fields) {
		return http.StatusNotFound, fields{"message": "Unrecognized request URL."}
	})
	wantFailure(t, r.check(), protocol.ConfigError, "check base_url")
}

func TestAnUnknownURLIsNoDeletion(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "coupon")
	id := r.sim.Create("coupon", nil)
	r.sync()
	r.front(func(path string, _ url.Values) (int, fields) {
		if !strings.HasPrefix(path, "/v1/coupons/") {
			return 0, nil
		}
		return http.StatusNotFound, fields{"message": "Unrecognized request URL.", "code": "resource_missing"}
	})
	r.sim.Update("coupon", id, fields{"name": "new"})
	wantFailure(t, r.read(), protocol.ConfigError, "Unrecognized")
	want(t, "marked", r.isMarked("coupon", id), false)
}

func TestAFilterThatIsTurnedDownDoesNotCostTheStream(t *testing.T) {
	r := newRig(t, stripesim.Options{}, "product", "invoice_payment")
	r.front(func(path string, query url.Values) (int, fields) {
		for _, param := range []string{"active", "created[gte]"} {
			if query.Has(param) && path != "/v1/events" {
				return http.StatusBadRequest, fields{"message": "Received unknown parameter.", "code": "parameter_unknown", "param": param}
			}
		}
		return 0, nil
	})
	r.sim.Seed("product", 2, nil)
	r.sim.Seed("invoice_payment", 250, nil)
	r.sync()
	want(t, "warnings", r.count(warning("product may lack the rows with active=false")), 1)
	want(t, "sweeps", r.count(sweepOf("product")), 0)
	r.sim.Silently().Create("invoice_payment", nil)
	r.sync()
	want(t, "pages of the tail", r.sim.Count("/v1/invoice_payments"), 1)
	r.wantTruth(r.streams...)
}

func TestAServerThatDoesNotExpand(t *testing.T) {
	for _, refuses := range []bool{false, true} {
		t.Run(fmt.Sprint("refuses=", refuses), func(t *testing.T) {
			r := newRig(t, stripesim.Options{}, "customer", "tax_id", "discount", "invoice")
			r.tweak = func(s *protocol.ConfiguredStream) { s.Implicit = true }
			r.front(func(_ string, query url.Values) (int, fields) {
				if refuses && query.Has("expand[]") {
					return http.StatusBadRequest, fields{"message": "This property cannot be expanded."}
				}
				query.Del("expand[]")
				return 0, nil
			})
			r.unexpanded = true
			customers := r.sim.Seed("customer", 400, nil)
			r.sim.Create("discount", fields{"customer": customers[0], "invoice": r.sim.Create("invoice", nil)})
			r.sync()
			r.wantTruth("customer", "invoice")
			wantAtMost(t, "requests for tax ids", r.sim.Count("/v1/customers/{customer}/tax_ids"), 120)
			for range 2 {
				want(t, "warnings of tax ids", r.count(warning("tax_id lacks the rows that come with customer")), 1)
				want(t, "warnings of discounts", r.count(warning("discount lacks the rows that come with invoice,")), 1)
				want(t, "sweeps of tax ids", r.count(sweepOf("tax_id")), 0)
				want(t, "sweeps of more than one customer's discounts", r.count(func(m protocol.Message) bool {
					return sweepOf("discount")(m) && !bytes.HasPrefix(m.Sweep.Where["_parent_id"], []byte(`"cus_`))
				}), 0)
				r.sync()
				want(t, "requests of a later run", r.sim.Count(), 2)
			}
		})
	}
}
