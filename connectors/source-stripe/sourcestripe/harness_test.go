package sourcestripe_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/syncengine/sync-engine/connectors/source-stripe/sourcestripe"
	"github.com/syncengine/sync-engine/internal/testkit/simcheck"
	"github.com/syncengine/sync-engine/internal/testkit/stripesim"
	"github.com/syncengine/sync-engine/protocol"
)

type fields = stripesim.Fields

// rig joins the connector to a simulated Stripe and to a destination in memory,
// which gates and sweeps as the protocol says, and keeps the checkpoints.
type rig struct {
	t       *testing.T
	sim     *stripesim.Server
	config  map[string]any
	streams []string                         // none for the defaults
	tweak   func(*protocol.ConfiguredStream) // if set, changes each selected stream
	input   protocol.Messages
	stopAt  func(protocol.Message) bool // if set, kills the read after a message
	// unexpanded is true if the server expands nothing.
	unexpanded bool
	holds      func(stripesim.Request) stripesim.Fault

	mu       sync.Mutex
	state    protocol.State
	catalog  protocol.ConfiguredCatalog
	tables   map[string]map[string]*row
	messages []protocol.Message // of the last read
}

type row struct {
	data    json.RawMessage
	stamp   json.RawMessage
	deleted bool
}

func (r *row) field(path ...string) string {
	if r == nil {
		return "no row"
	}
	return strings.Trim(string(protocol.Lookup(r.data, path...)), `"`)
}

func newRig(t *testing.T, options stripesim.Options, streams ...string) *rig {
	t.Parallel()
	sim := stripesim.New(t, options)
	return &rig{t: t, sim: sim, streams: streams, tables: map[string]map[string]*row{}, config: map[string]any{
		"api_key": stripesim.Key, "api_version": stripesim.APIVersion, "base_url": sim.URL,
		"rate_limit": 10000, "endpoint_rate_limit": 10000,
	}}
}

func (r *rig) params() protocol.Params {
	config, err := json.Marshal(r.config)
	if err != nil {
		r.t.Fatal(err)
	}
	return protocol.Params{Config: config}
}

// offers holds what has been discovered, by the settings that change it.
var offers sync.Map

func (r *rig) offer() *protocol.Catalog {
	r.t.Helper()
	key := [...]any{r.config["openapi_spec"], r.config["include_client_secrets"]}
	offer, known := offers.Load(key)
	if !known {
		messages, err := protocol.Collect(sourcestripe.New().Discover(r.t.Context(), r.params()))
		if err != nil {
			r.t.Fatal(err)
		}
		offer = messages[len(messages)-1].Catalog
		offers.Store(key, offer)
	}
	return offer.(*protocol.Catalog)
}

func (r *rig) readParams() protocol.Params {
	r.t.Helper()
	p := r.params()
	selected, err := r.offer().Select(r.streams)
	if err != nil {
		r.t.Fatal(err)
	}
	for i := range selected.Streams {
		if r.tweak != nil {
			r.tweak(&selected.Streams[i])
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catalog, r.messages = selected, nil
	p.Catalog, p.Input = &selected, r.input
	p.CursorIn = protocol.State{Streams: maps.Clone(r.state.Streams), Global: r.state.Global}
	return p
}

var errKilled = errors.New("killed")

// read runs one read, and returns all its failures.
func (r *rig) read() error { return r.consume(r.t.Context(), r.readParams()) }

func (r *rig) consume(ctx context.Context, p protocol.Params) (failures error) {
	for m, err := range sourcestripe.New().Read(ctx, p) {
		if err != nil {
			return errors.Join(failures, err)
		}
		if failure := m.Failure(); failure != nil {
			failures = errors.Join(failures, failure)
		}
		r.store(m)
		if r.stopAt != nil && r.stopAt(m) {
			return errKilled
		}
	}
	return failures
}

// sync runs a read that must succeed, with an empty request log.
func (r *rig) sync() {
	r.t.Helper()
	r.sim.ResetRequests()
	if err := r.read(); err != nil {
		r.t.Fatal(err)
	}
}

// syncLater syncs in a later second than all events so far, so that a first run applies none of them.
func (r *rig) syncLater() {
	r.t.Helper()
	r.sim.Advance(time.Second)
	r.sync()
}

// reconcile syncs with the cursor kept and the streams' own state forgotten.
func (r *rig) reconcile() {
	r.t.Helper()
	r.state.Streams = nil
	r.sync()
}

// follow starts a live read. Stopping it, which the test's end also does, must be no failure.
func (r *rig) follow() (stop func()) {
	r.config["live"] = true
	if r.config["poll_interval"] == nil {
		r.config["poll_interval"] = "20ms"
	}
	p := r.readParams()
	delete(r.config, "live")
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- r.consume(ctx, p) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			r.t.Errorf("the live read failed: %v", err)
		}
	})
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) store(m protocol.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = append(r.messages, m)
	switch m.Type {
	case protocol.TypeSourceState:
		r.state.Apply(*m.SourceState)
	case protocol.TypeRecord:
		stream, _ := r.catalog.Stream(m.Record.Stream)
		head := keyAndStamp(stream.Stream, m.Record.Data)
		parts, err := stream.Stream.Key(head)
		if err != nil {
			r.t.Error(err)
		}
		if r.tables[m.Record.Stream] == nil {
			r.tables[m.Record.Stream] = map[string]*row{}
		}
		table, key := r.tables[m.Record.Stream], fmt.Sprintf("%s", parts)
		next := &row{m.Record.Data, protocol.Lookup(head, "_updated_at"), m.Record.Deleted}
		if old := table[key]; old == nil {
			table[key] = next
		} else if protocol.CompareStamps(old.stamp, next.stamp) <= 0 {
			if next.deleted {
				next.data = old.data
			}
			table[key] = next
		}
	case protocol.TypeSweep:
		r.sweep(*m.Sweep)
	}
}

// keyAndStamp cuts a record down to those fields. Each would take a pass over all of it to find.
func keyAndStamp(stream protocol.Stream, data []byte) []byte {
	var kept []string
	for name, value := range protocol.Fields(data) {
		if string(name) == "_updated_at" || slices.ContainsFunc(stream.PrimaryKey, func(path []string) bool { return path[0] == string(name) }) {
			kept = append(kept, `"`+string(name)+`":`+string(value))
		}
	}
	return []byte("{" + strings.Join(kept, ",") + "}")
}

func (r *rig) sweep(s protocol.Sweep) {
	kept := map[string]bool{}
	for _, parts := range s.Keep {
		kept[fmt.Sprintf("%s", parts)] = true
	}
	for key, old := range r.tables[s.Stream] {
		matches := !kept[key] && protocol.CompareStamps(old.stamp, s.UpTo) <= 0
		for name, value := range s.Where {
			matches = matches && bytes.Equal(protocol.Lookup(old.data, name), value)
		}
		if matches {
			r.tables[s.Stream][key] = &row{old.data, s.UpTo, true}
		}
	}
}

// rows returns a stream's live rows, perhaps only those with the given field and value.
func (r *rig) rows(stream string, where ...string) (rows []*row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, row := range r.tables[stream] {
		if !row.deleted && (where == nil || row.field(where[0]) == where[1]) {
			rows = append(rows, row)
		}
	}
	return rows
}

// row returns the live row with the id, or nil.
func (r *rig) row(stream, id string) *row {
	if rows := r.rows(stream, "id", id); len(rows) > 0 {
		return rows[0]
	}
	return nil
}

func (r *rig) isMarked(stream, id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(r.tables[stream])), func(row *row) bool { return row.deleted && row.field("id") == id })
}

// count returns how many messages of the last read pass the test.
func (r *rig) count(test func(protocol.Message) bool) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.messages {
		if test(m) {
			n++
		}
	}
	return n
}

func recordOf(stream string) func(protocol.Message) bool {
	return func(m protocol.Message) bool { return m.Record != nil && m.Record.Stream == stream }
}

func sweepOf(stream string) func(protocol.Message) bool {
	return func(m protocol.Message) bool { return m.Sweep != nil && m.Sweep.Stream == stream }
}

func checkpointOf(stream string) func(protocol.Message) bool {
	return func(m protocol.Message) bool { return m.SourceState != nil && m.SourceState.Stream == stream }
}

func statusOf(stream string, status protocol.Status, reason string) func(protocol.Message) bool {
	return func(m protocol.Message) bool {
		if m.Trace == nil || m.Trace.StreamStatus == nil {
			return false
		}
		s := m.Trace.StreamStatus
		return s.Stream == stream && s.Status == status && strings.Contains(s.Reason, reason)
	}
}

func warning(text string) func(protocol.Message) bool {
	return func(m protocol.Message) bool {
		return m.Log != nil && m.Log.Level == protocol.LevelWarn && strings.Contains(m.Log.Text, text)
	}
}

// afterRecords is a stopAt for the first checkpoint that follows n records of the stream.
func afterRecords(stream string, n int, isCheckpoint func(protocol.Message) bool) func(protocol.Message) bool {
	return func(m protocol.Message) bool {
		if recordOf(stream)(m) {
			n--
		}
		return n <= 0 && isCheckpoint(m)
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) awaitCaughtUp(stream string) {
	r.t.Helper()
	r.await("the backfill of "+stream, func() bool { return r.count(statusOf(stream, protocol.StatusComplete, "")) > 0 })
}

// hold keeps the reply to the first request that matches waiting, as it was when
// the request came. The channel closes once the request is being held. Earlier holds stay.
func (r *rig) hold(matches func(stripesim.Request) bool) (held <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	var first sync.Once
	earlier := r.holds
	r.holds = func(req stripesim.Request) (fault stripesim.Fault) {
		if matches(req) {
			first.Do(func() { fault.Hold = func() { close(arrived); <-released } })
		} else if earlier != nil {
			return earlier(req)
		}
		return fault
	}
	r.sim.Intercept(r.holds)
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	return arrived, release
}

// fail answers the requests to an endpoint with an error that is not worth retrying at once.
func (r *rig) fail(endpoint string, status int) {
	r.sim.Intercept(func(req stripesim.Request) stripesim.Fault {
		if req.Endpoint != endpoint {
			return stripesim.Fault{}
		}
		return stripesim.Fault{Status: status, Message: "Something broke.", Header: map[string][]string{"Stripe-Should-Retry": {"false"}}}
	})
}

// wantTruth compares the live rows of streams with the account's objects, value by value.
func (r *rig) wantTruth(streams ...string) {
	r.t.Helper()
	for _, stream := range streams {
		rows := map[string]*row{}
		for _, row := range r.rows(stream) {
			rows[row.field("id")] = row
		}
		truths := slices.Collect(r.sim.Truth(stream))
		if own, _ := r.sim.Get("account", stripesim.AccountID); stream == "account" {
			truths = append(truths, own)
		}
		for _, truth := range truths {
			row := rows[truth.ID]
			delete(rows, truth.ID)
			if row == nil {
				if !truth.Unlisted {
					r.t.Errorf("%s lacks %s", stream, truth.ID)
				}
				continue
			}
			if !r.unexpanded {
				truth, _ = r.sim.Retrieve(stream, truth.ID, simcheck.DefaultExpanded()[stream]...)
			}
			want, got := decode(r.t, truth.JSON), decode(r.t, row.data)
			selected, _ := r.catalog.Stream(stream)
			for _, added := range append([]string{"_account_id", "_livemode", "_updated_at"}, selected.Stream.Metadata.ParentFields...) {
				delete(want, added)
				delete(got, added)
			}
			maps.DeleteFunc(got, func(name string, value any) bool {
				_, known := want[name]
				return !known && (value == nil || simcheck.IsJoin(truth.JSON, name, protocol.Lookup(row.data, name)))
			})
			if dropSecrets(want); !reflect.DeepEqual(want, got) { // far quicker than cmp
				r.t.Errorf("%s %s (-stripe +copy):\n%s", stream, truth.ID, cmp.Diff(want, got))
			}
		}
		for id := range rows {
			r.t.Errorf("%s has %s, which Stripe has not", stream, id)
		}
	}
}

func decode(t *testing.T, data []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		t.Fatal(err)
	}
	return object
}

func dropSecrets(value any) {
	switch v := value.(type) {
	case map[string]any:
		delete(v, "client_secret")
		for _, inner := range v {
			dropSecrets(inner)
		}
	case []any:
		for _, inner := range v {
			dropSecrets(inner)
		}
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantAtMost(t *testing.T, what string, got, most int) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %d, want at most %d", what, got, most)
	}
}

func wantFailure(t *testing.T, err error, failure protocol.FailureType, text string) {
	t.Helper()
	if protocol.FailureOf(err) != failure || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %s %v, want a %s about %q", protocol.FailureOf(err), err, failure, text)
	}
}
