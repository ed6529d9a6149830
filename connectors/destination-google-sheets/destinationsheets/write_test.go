package destinationsheets_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	json "github.com/goccy/go-json"

	"github.com/syncengine/sync-engine/internal/testkit/sheetssim"
	"github.com/syncengine/sync-engine/internal/testkit/writetest"
	"github.com/syncengine/sync-engine/protocol"
)

func TestCells(t *testing.T) {
	for _, test := range []struct {
		schema, value string
		want          object
	}{
		{`"string"`, `"=IMPORTXML(A1)"`, object{"v": "=IMPORTXML(A1)"}},
		{`"string"`, `"007"`, object{"v": "007"}},
		{`"string"`, `"'quoted"`, object{"v": "'quoted"}},
		{`"string"`, `""`, object{"_extra": `{"v":""}`}},
		{`"integer"`, `999999999999999`, object{"v": 999999999999999.0}},
		{`"integer"`, `9007199254740993`, object{"v": "9007199254740993"}},
		{`"integer"`, `1234567890123456`, object{"v": "1234567890123456"}},
		{`"integer"`, `"abc"`, object{"_extra": `{"v":"abc"}`}},
		{`"number"`, `12.50`, object{"v": 12.5}},
		{`"number"`, `0.12345678901234567890`, object{"v": "0.12345678901234567890"}},
		{`"number"`, `1e999`, object{"v": "1e999"}},
		{`"number"`, `1e-999`, object{"v": "1e-999"}},
		{`"boolean"`, `false`, object{"v": false}},
		{`"object"`, `{"n":9007199254740993}`, object{"v": `{"n":9007199254740993}`}},
		{`["string","number"]`, `"plain"`, object{"v": "plain"}},
		{`["string","number"]`, `"12"`, object{"v": `"12"`}},
		{`["string","number"]`, `12`, object{"v": 12.0}},
	} {
		t.Run(test.value, func(t *testing.T) {
			withSheet(t, sheetssim.Options{}, func(f *fixture) {
				f.Streams[0] = writetest.Stream("rows", `"v":{"type":`+test.schema+`}`)
				f.Write(writetest.Record("rows", `{"id":"a","v":`+test.value+`}`)).Succeeds()
				test.want["id"] = "a"
				f.want("rows", test.want)
			})
		})
	}
}

func TestADeletionKeepsTheValues(t *testing.T) {
	withSheet(t, sheetssim.Options{}, func(f *fixture) {
		f.Write(row("a", 1, "Ada")).Succeeds()
		f.Write(writetest.Deletion("rows", `{"id":"a","version":2}`)).Succeeds()
		if got, want := f.sim.Rows("rows")[0]["_sync"], `{"key":["a"],"stamp":2,"deleted":true}`; got != want {
			f.T.Errorf("the stored form is %s, want %s", got, want)
		}
		f.want("rows", object{"id": "a", "name": "Ada", "_deleted": true})
	})
}

func TestSweepsSelectByAnyField(t *testing.T) {
	for field, value := range map[string]string{"count": "7.0", "on": "false", "undeclared": `{"x":1}`, "misfit": `"many"`, "absent": "null"} {
		t.Run(field, func(t *testing.T) {
			withSheet(t, sheetssim.Options{}, func(f *fixture) {
				f.Streams[0] = writetest.Stream("rows", `"count":{"type":"integer"},"on":{"type":"boolean"},"misfit":{"type":"integer"},"absent":{"type":"string"}`)
				f.Write(
					writetest.Record("rows", `{"id":"hit","version":1,"count":7,"on":false,"undeclared":{"x":1.0},"misfit":"many"}`),
					writetest.Record("rows", `{"id":"miss","version":1,"count":8,"undeclared":"x","absent":"here"}`),
				).Succeeds()
				f.Write(protocol.Sweep{Stream: "rows", UpTo: []byte("1"), Where: map[string]json.RawMessage{field: []byte(value)}}.Message()).Succeeds()
				if rows := f.sim.Rows("rows"); rows[0]["_deleted"] != true || rows[1]["_deleted"] != false {
					f.T.Errorf("got %v", rows)
				}
			})
		})
	}
}

func TestASweepGoesByTheValuesThatItsOwnBatchHasWritten(t *testing.T) {
	withSheet(t, sheetssim.Options{}, func(f *fixture) {
		f.Write(row("leaves", 1, "Ada"), row("joins", 1, "Bo")).Succeeds()
		sweep := protocol.Sweep{Stream: "rows", UpTo: []byte("2"), Where: map[string]json.RawMessage{"name": []byte(`"Ada"`)}}
		f.Write(row("leaves", 2, "Bo"), row("joins", 2, "Ada"), row("new", 2, "Ada"), sweep.Message()).Succeeds()
		f.want("rows", object{"id": "leaves", "name": "Bo"}, object{"id": "joins", "name": "Ada", "_deleted": true}, object{"id": "new", "name": "Ada", "_deleted": true})
	})
}

func TestARetryAddsNoSecondRow(t *testing.T) {
	for _, call := range []string{sheetssim.Get, sheetssim.ReadValues, sheetssim.BatchUpdate, sheetssim.WriteValues} {
		for _, lands := range []bool{false, true} {
			t.Run(fmt.Sprint(call, " lands ", lands), func(t *testing.T) {
				withSheet(t, sheetssim.Options{}, func(f *fixture) {
					f.Streams = append(f.Streams, protocol.Stream{Name: "log", JSONSchema: []byte(`{"properties":{"line":{}}}`)})
					line := writetest.Record("log", `{"line":"same"}`)
					fail := func() { f.failOnce(call, sheetssim.Fault{Status: 503, Lands: lands}) }
					fail() // in the setup, if it makes that call
					f.Feed(around(row("a", 1, "Ada"), fail, row("b", 1, "Bo"), line, line)).Succeeds()
					f.want("rows", object{"id": "a", "name": "Ada"}, object{"id": "b", "name": "Bo"})
					f.want("log", object{"line": "same"}, object{"line": "same"})
				})
			})
		}
	}
}

// trickle sends each row as a batch of its own, for as long as that is possible.
func trickle(n int) protocol.Messages {
	return func(yield func(protocol.Message, error) bool) {
		for i := 0; i < n && yield(row(fmt.Sprint(i), 1, "name"), nil); i++ {
			time.Sleep(time.Second)
		}
	}
}

func TestQuotas(t *testing.T) {
	t.Run("are kept, past the life of a token", func(t *testing.T) {
		withSheet(t, sheetssim.Options{}, func(f *fixture) {
			f.Feed(trickle(200)).Succeeds()
			f.Feed(around(row("a", 1, "Ada"), func() { time.Sleep(2 * time.Hour) }, row("b", 1, "Bo"))).Succeeds()
			if rows, refused := len(f.sim.Rows("rows")), f.sim.Count(sheetssim.OverQuota); rows != 202 || refused != 0 {
				f.T.Errorf("%d rows, %d requests over the quota", rows, refused)
			}
		})
	})
	t.Run("are waited out when others use them", func(t *testing.T) {
		withSheet(t, sheetssim.Options{Quota: 10}, func(f *fixture) {
			f.Config["requests_per_minute"] = 60
			f.Feed(trickle(200)).Succeeds()
			if rows, refused := len(f.sim.Rows("rows")), f.sim.Count(sheetssim.OverQuota); rows != 200 || refused == 0 {
				f.T.Errorf("%d rows, %d requests over the quota", rows, refused)
			}
		})
	})
}

func TestALargeLoadTakesFewRequestsOfAllowedSize(t *testing.T) {
	withSheet(t, sheetssim.Options{}, func(f *fixture) {
		var rows []protocol.Message
		for i := range 500 {
			rows = append(rows, row(fmt.Sprint(i), 1, strings.Repeat("<", 2000))) // six bytes each in a request
		}
		f.Write(rows...).Succeeds()
		if rows, writes := len(f.sim.Rows("rows")), f.sim.Count(sheetssim.WriteValues); rows != 500 || writes > 5 {
			f.T.Errorf("%d rows in %d writes", rows, writes)
		}
	})
}

func TestLimits(t *testing.T) {
	withSheet(t, sheetssim.Options{MaxCells: 20}, func(f *fixture) {
		full := strings.Repeat("é", 50_000)
		f.Write(row("a", 1, full)).Succeeds()
		f.wantStream(f.Write(row("a", 2, full+"!")), "rows").Fails(protocol.SystemError, `row ["a"] of stream "rows"`, `"name"`, "50000", "truncate_long_cells")
		f.want("rows", object{"id": "a", "name": full})

		f.Config["truncate_long_cells"] = true
		f.Write(row("a", 2, full+"!")).Succeeds("longer than a cell")
		f.want("rows", object{"id": "a", "name": strings.TrimSuffix(full, "é") + "…"})

		f.wantStream(f.Write(row("b", 1, "Bo"), row("c", 1, "Cy")), "").Fails(protocol.ConfigError, "limit of 20 cells", "the spreadsheet is full")
	})
}

func TestARefusedRowNamesItsStream(t *testing.T) {
	var properties, values []string
	for i := range 9 { // 2.4 MB in a request
		properties = append(properties, fmt.Sprintf(`"f%d":{"type":"string"}`, i))
		values = append(values, fmt.Sprintf(`"f%d":%q`, i, strings.Repeat("<", 45_000+i)))
	}
	for name, test := range map[string]struct {
		data    string
		edit    func(*sheetssim.Tab)
		failure protocol.FailureType
		says    []string
	}{
		"no key":    {`{"f0":"x"}`, nil, protocol.SystemError, []string{`key field "id"`}},
		"long key":  {`{"id":"` + strings.Repeat("k", 49_999) + `"}`, nil, protocol.SystemError, []string{`row ["kkk`, "key is too long"}},
		"too large": {`{"id":"b",` + strings.Join(values, ",") + `}`, nil, protocol.SystemError, []string{`row ["b"] of stream "wide"`, `"f8"`, "payload size"}},
		"protected": {`{"id":"b"}`, func(tab *sheetssim.Tab) { tab.Protected = []int{2} }, protocol.ConfigError, []string{`row ["b"] of stream "wide"`, "'wide'!3:3", "protected range"}},
		"damaged":   {`{"id":"b"}`, func(tab *sheetssim.Tab) { tab.Cells[1][tab.Column("_sync")] = "oops" }, protocol.ConfigError, []string{"has been edited"}},
	} {
		t.Run(name, func(t *testing.T) {
			withSheet(t, sheetssim.Options{}, func(f *fixture) {
				f.Streams = append(f.Streams, writetest.Stream("wide", strings.Join(properties, ",")))
				first := writetest.Record("wide", `{"id":"a"}`)
				if f.Write(first).Succeeds(); test.edit != nil {
					f.sim.Edit("wide", test.edit)
				}
				o := f.Write(row("a", 1, "Ada"), first, writetest.Record("wide", test.data), writetest.Record("wide", `{"id":"c"}`))
				f.wantStream(o, "wide").Fails(test.failure, test.says...)
			})
		})
	}
}

func TestChangedValuesAreCounted(t *testing.T) {
	for value, says := range map[string]string{
		`"n":"many"`:            `kept in _extra {"stream":"rows","field":"n","count":2}`,
		`"n":9007199254740993`:  `formulas such as SUM skip {"stream":"rows","field":"n","count":2}`,
		`"name":"\u0000\ud83d"`: `U+FFFD {"stream":"rows","field":"name","count":2}`,
		`"name":"` + strings.Repeat("x", 50_001) + `"`:    `longer than a cell {"stream":"rows","field":"name","count":2}`,
		`"n":1,"undeclared":1,"version":1767225600000001`: "",
	} {
		t.Run(says, func(t *testing.T) {
			withSheet(t, sheetssim.Options{}, func(f *fixture) {
				f.Config["truncate_long_cells"] = true
				f.Streams[0] = writetest.Stream("rows", `"name":{"type":"string"},"n":{"type":"integer"}`)
				o := f.Write(writetest.Record("rows", `{"id":"a",`+value+`}`), row("b", 1, "Bo"), writetest.Record("rows", `{"id":"c",`+value+`}`)).Succeeds(says)
				if strings.Count(o.Warnings, "\n") != min(len(says), 1) {
					f.T.Errorf("got the warnings:\n%s", o.Warnings)
				}
			})
		})
	}
}
