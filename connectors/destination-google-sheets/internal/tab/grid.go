package tab

import (
	"slices"

	json "github.com/goccy/go-json"

	"github.com/syncengine/sync-engine/connectors/destination-google-sheets/internal/spreadsheet"
	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk/table"
)

// row is one of our rows in a tab.
type row struct {
	rowState
	// index is its place in the tab, or 0 if it is new.
	index       int
	sweepValues []any
	// changed says that its state is to be written and, unless they are nil, its cells.
	changed bool
	cells   []any
}

// grid is a tab in memory, as far as one batch needs it.
type grid struct {
	*edits
	sheet
	header header
	rows   []*row
	// byKey can hold several rows for a key, if people have copied one.
	byKey map[string][]*row
	// byValue holds the rows that have, or have had, a value in a sweep field. A child
	// stream sends a sweep for each parent, so trying every row for each would be slow.
	byValue map[fieldValue][]*row
	// end is the index of the first row that is free to be written.
	end int
	// mark is the greatest of the rows' marks.
	mark int64
}

// fieldValue is a value in the sweep field with that index.
type fieldValue struct {
	field int
	value any
}

// needs returns the indexes of the headings whose columns load must be given.
func (e *edits) needs() []int {
	needed := []int{e.sync()}
	for _, field := range e.sweepFields {
		if i := e.table.Index(field); i >= 0 {
			needed = append(needed, i)
		}
	}
	if len(e.sweepFields) > 0 {
		needed = append(needed, e.extra())
	}
	return needed
}

// load takes in the columns that needs names. A row whose _sync cell is empty
// is somebody's own.
func (g *grid) load(columns [][][]any) error {
	needed := g.needs()
	g.byKey, g.byValue, g.end = map[string][]*row{}, map[fieldValue][]*row{}, len(columns[0])
	for index := 1; index < g.end; index++ {
		cell := func(heading int) any {
			if column := columns[slices.Index(needed, heading)]; index < len(column) && len(column[index]) > 0 {
				return column[index][0]
			}
			return ""
		}
		if cell(g.sync()) == "" {
			continue
		}
		r := &row{index: index}
		if text, _ := cell(g.sync()).(string); json.Unmarshal([]byte(text), &r.rowState) != nil || r.Key == nil {
			return streamError(g.Stream, protocol.Errorf(protocol.ConfigError, "cell %s has been edited, and no longer says which row it is; undo that, or delete the row",
				spreadsheet.Cell(g.title, index, slices.Index(g.header, syncColumn))))
		}
		g.add(r)
		g.setSweepValues(r, cell)
		g.mark = max(g.mark, r.Mark)
	}
	return nil
}

func (g *grid) add(r *row) {
	g.rows = append(g.rows, r)
	g.byKey[string(r.Key)] = append(g.byKey[string(r.Key)], r)
}

func (g *grid) setSweepValues(r *row, cell func(int) any) {
	r.sweepValues = g.sweepValues(cell)
	for field, value := range r.sweepValues {
		at := fieldValue{field, value}
		g.byValue[at] = append(g.byValue[at], r)
	}
}

// apply makes the edits, in order.
func (g *grid) apply() {
	for _, e := range g.list {
		if e.sweep != nil {
			g.sweep(e.sweep)
			continue
		}
		isNew := g.byKey[string(e.Key)] == nil
		if isNew {
			g.add(&row{rowState: e.rowState})
		}
		for _, r := range g.byKey[string(e.Key)] {
			if !g.table.Overwrite && protocol.CompareStamps(e.Stamp, r.Stamp) < 0 {
				continue
			}
			if r.Stamp, r.Deleted, r.changed = e.Stamp, e.Deleted, true; isNew || !e.Deleted || g.table.Overwrite {
				r.cells = e.cells
				g.setSweepValues(r, func(i int) any { return e.cells[i] })
			}
		}
	}
}

func (g *grid) sweep(s *protocol.Sweep) {
	want := make([]any, len(g.sweepFields)) // nil where anything will do
	candidates := g.rows
	for field, raw := range s.Where {
		i := slices.Index(g.sweepFields, field)
		want[i] = g.sweepValue(field, raw)
		if rows := g.byValue[fieldValue{i, want[i]}]; len(rows) < len(candidates) {
			candidates = rows
		}
	}
	keep := map[string]bool{}
	for _, key := range s.Keep {
		keep[table.StableKey(key...)] = true
	}
	for _, r := range candidates {
		if !slices.EqualFunc(want, r.sweepValues, func(want, got any) bool { return want == nil || want == got }) || keep[string(r.Key)] {
			continue
		}
		if order := protocol.CompareStamps(r.Stamp, s.UpTo); order < 0 || (order == 0 && !r.Deleted) {
			r.Stamp, r.Deleted, r.changed = s.UpTo, true, true
		}
	}
}

// mayCollide reports whether new rows would go where people may have written.
func (g *grid) mayCollide() bool {
	return g.end < g.height && slices.ContainsFunc(g.rows, func(r *row) bool { return r.index == 0 })
}

// skipUsed moves end past those of the rows below it that have something in our
// columns, such as a total. What stands in people's own columns is in nobody's way.
func (g *grid) skipUsed(below [][]any) {
	start := g.end
	for i, cells := range below {
		for column, cell := range cells[:min(len(cells), len(g.header))] {
			if cell != "" && slices.Contains(g.Columns, g.header[column]) {
				g.end = start + i + 1
			}
		}
	}
}

// changes places the new rows, and returns all that are to be written.
func (g *grid) changes() []spreadsheet.Row {
	const theirs, retired = -2, -1 // retired: ours, for a field that is no longer selected
	var sources []int              // for each column of the tab, the index of its heading
	for _, heading := range g.header {
		if slices.Contains(g.Columns, heading) {
			sources = append(sources, slices.Index(g.headings, heading))
		} else {
			sources = append(sources, theirs)
		}
	}
	var changes []spreadsheet.Row
	for _, r := range g.rows {
		if !r.changed {
			continue
		}
		if r.index == 0 {
			r.index = g.end
			g.end++
		}
		g.markRow(r)
		cells := make([]any, len(sources))
		for column, source := range sources {
			switch {
			case source == g.sync():
				cells[column] = r.text()
			case source == g.deleted():
				cells[column] = r.Deleted
			case source == theirs || r.cells == nil:
			case source == retired:
				cells[column] = ""
			default:
				cells[column] = r.cells[source]
			}
		}
		changes = append(changes, spreadsheet.Row{Title: g.title, Index: r.index, Cells: cells})
	}
	return changes
}
