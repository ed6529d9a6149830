package destinationpostgres

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk/table"
	"github.com/syncengine/sync-engine/sdk/utilpostgres"
)

// target is one stream's table: what it should be, and what it was when last inspected.
type target struct {
	config       config
	stream       protocol.Stream
	schema, name string

	found  relation
	entry  *entry // nil if the registry has none of this name
	empty  bool   // known only of a table that is ours
	layout *table.Table
}

func targetsOf(c config, catalog protocol.ConfiguredCatalog) []*target {
	targets := make([]*target, len(catalog.Streams))
	for i, configured := range catalog.Streams {
		stream := configured.Stream
		t := &target{config: c, stream: stream, name: table.Name(stream.Name)}
		t.schema = table.Name(cmp.Or(c.Schema, stream.Metadata.Namespace, "public"))
		if t.name == registryTable {
			t.name = table.Name(t.name + "\x00") // gets a hash, like any name of ours
		}
		targets[i] = t
	}
	return targets
}

// String returns the table's name, quoted for SQL.
func (t *target) String() string { return t.identifier().Sanitize() }

func (t *target) identifier() pgx.Identifier { return pgx.Identifier{t.schema, t.name} }

func (t *target) registry() string { return pgx.Identifier{t.schema, registryTable}.Sanitize() }

// ours reports whether the table exists and is the very one that we created.
func (t *target) ours() bool {
	return t.entry != nil && t.found.OID != 0 && t.entry.OID == t.found.OID
}

// storageID differs in a copy of the database too, though that has the same entry.
func (t *target) storageID() string {
	return fmt.Sprintf("%s-%d-%d", t.entry.StorageID, t.found.Database, t.found.OID)
}

// stored returns the columns that earlier runs gave the table for fields.
func (t *target) stored() []table.Column {
	if !t.ours() {
		return nil
	}
	return t.entry.Columns
}

func (t *target) layOut() {
	t.layout = table.New(t.stream, t.stored()...)
	for i := len(t.stored()); i < len(t.layout.Columns); i++ {
		if c := &t.layout.Columns[i]; c.Type == table.UnixTime && t.config.UnixTimeAs == "bigint" {
			c.Type = table.Integer
		}
	}
}

func (t *target) key() []string { return t.names(t.layout.Key) }

// primaryKey leaves room in the index for a second version of each key. Keys that
// come in any order but ascending leave about as much anyway.
func (t *target) primaryKey() string {
	return fmt.Sprintf("PRIMARY KEY (%s) WITH (fillfactor = 50)", quoteAll(t.key()))
}

func (t *target) names(columns []int) []string {
	names := []string{}
	for _, i := range columns {
		if name := t.layout.Columns[i].Name; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// hasRawData is also true once keep_raw_data is turned off again: the column
// stays, and must be cleared in a row that changes.
func (t *target) hasRawData() bool {
	return t.config.KeepRawData || t.found.Columns[table.RawDataColumn] != ""
}

// columns lists what an encoded row holds. _synced_at is the server's to fill.
func (t *target) columns() []utilpostgres.Column {
	var columns []utilpostgres.Column
	for _, c := range t.layout.Columns {
		columns = append(columns, sqlColumn(c.Name, c.Type))
	}
	columns = append(columns, sqlColumn(table.ExtraColumn, table.JSON), sqlColumn(table.DeletedColumn, table.Boolean))
	if t.hasRawData() {
		columns = append(columns, sqlColumn(table.RawDataColumn, table.JSON))
	}
	return columns
}

// sqlColumn spells types as format_type does, so that they compare with what is found.
func sqlColumn(name string, typ table.Type) utilpostgres.Column {
	switch typ {
	case table.Text, table.Reference:
		return utilpostgres.Column{Name: name, Type: "text", OID: pgtype.TextOID}
	case table.Integer:
		return utilpostgres.Column{Name: name, Type: "bigint", OID: pgtype.Int8OID}
	case table.Number:
		return utilpostgres.Column{Name: name, Type: "numeric", OID: pgtype.NumericOID}
	case table.Boolean:
		return utilpostgres.Column{Name: name, Type: "boolean", OID: pgtype.BoolOID}
	case table.Timestamp, table.UnixTime:
		return utilpostgres.Column{Name: name, Type: "timestamp with time zone", OID: pgtype.TimestamptzOID}
	case table.Date:
		return utilpostgres.Column{Name: name, Type: "date", OID: pgtype.DateOID}
	default:
		return utilpostgres.Column{Name: name, Type: "jsonb", OID: pgtype.JSONBOID}
	}
}

// hasRows is SQL for whether the table holds any row. It goes by the key's index
// where it can, because after many updates the heap starts with dead rows.
func (t *target) hasRows() string {
	order := ""
	if len(t.found.Key) > 0 {
		order = " ORDER BY " + quoteAll(t.found.Key)
	}
	return fmt.Sprintf("((SELECT tableoid FROM %s%s LIMIT 1) IS NOT NULL)", t, order)
}
