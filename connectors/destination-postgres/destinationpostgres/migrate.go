package destinationpostgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json"
	"github.com/jackc/pgx/v5"

	"github.com/syncengine/sync-engine/protocol"
	"github.com/syncengine/sync-engine/sdk"
	"github.com/syncengine/sync-engine/sdk/table"
	"github.com/syncengine/sync-engine/sdk/utilpostgres"
)

// migrate makes every target's table what it should be. With nothing to do, it
// writes nothing and takes no lock that a query would not.
func (db *database) migrate(ctx context.Context, targets []*target) error {
	err := db.transact(ctx, "inspect the tables", func(conn *pgx.Conn) error { return inspect(ctx, conn, targets...) })
	if err != nil {
		return err
	}
	var absent []*target
	for _, t := range targets {
		if err := t.conflict(); err != nil {
			return err
		}
		if !t.ours() {
			absent = append(absent, t)
		}
	}
	announce(ctx, absent)
	for _, t := range targets {
		for t.nextChange() != nil || len(t.entry.Moving) > 0 {
			if t.nextChange() == nil {
				if err := db.moveValues(ctx, t); err != nil {
					return err
				}
			} else if err := db.change(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// announce takes one line, since a first run may create dozens of tables.
func announce(ctx context.Context, absent []*target) {
	if len(absent) == 1 {
		sdk.Logger(ctx).Info(fmt.Sprintf("creating table %s", absent[0]))
	} else if len(absent) > 1 {
		sdk.Logger(ctx).Info(fmt.Sprintf("creating table %s and %d more", absent[0], len(absent)-1))
	}
}

// change makes t's next change, unless another setup has made it meanwhile.
func (db *database) change(ctx context.Context, t *target) error {
	return db.alter(ctx, "set up", t, func(conn *pgx.Conn) error {
		next := t.nextChange()
		if err := t.conflict(); err != nil || next == nil {
			return err
		}
		if err := next(ctx, conn); err != nil {
			return err
		}
		return inspect(ctx, conn, t)
	})
}

// alter runs work on a freshly inspected t, while no other setup changes anything.
//
// A statement that waits to lock a table holds up every query behind it. So the
// wait is kept short, and tried again after the queue has had time to drain.
func (db *database) alter(ctx context.Context, verb string, t *target, work func(*pgx.Conn) error) error {
	for {
		err := db.transact(ctx, fmt.Sprintf("%s table %s", verb, t), func(conn *pgx.Conn) error {
			if _, err := conn.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('_sync_tables')); SET LOCAL lock_timeout = '3s'`); err != nil {
				return err
			}
			if err := inspect(ctx, conn, t); err != nil {
				return err
			}
			return work(conn)
		})
		if !hasCode(err, lockNotAvailable) {
			return err
		}
		if err := sdk.Sleep(ctx, 2*time.Second); err != nil {
			return err
		}
	}
}

// conflict reports what stands in the way and is not ours to change.
func (t *target) conflict() error {
	if t.found.OID != 0 && !t.ours() {
		return protocol.Errorf(protocol.ConfigError,
			"%s exists and was not created by destination-postgres, which leaves it alone; rename it, set another schema, or leave out stream %q", t, t.stream.Name)
	}
	for i, c := range t.allColumns() {
		switch found := t.found.Columns[c.Name]; {
		case found == "":
		case i >= len(t.stored()) && i < len(t.layout.Columns):
			return protocol.Errorf(protocol.ConfigError, "table %s has a column %s that somebody added, and the stream now has a field of that name; rename the column", t, quote(c.Name))
		case found != c.Type:
			return protocol.Errorf(protocol.ConfigError, "column %s of table %s was changed from %s to %s; change it back, or drop it to have it filled again", quote(c.Name), t, c.Type, found)
		}
	}
	return nil
}

// nextChange returns the next transaction that t needs, or nil if it needs none
// or must have its values moved first.
func (t *target) nextChange() func(context.Context, *pgx.Conn) error {
	switch {
	case !t.ours():
		return t.create
	case t.entry.Filled && t.empty:
		return t.renew
	case len(t.missingColumns()) > 0:
		return t.addColumns
	case len(t.entry.Moving) > 0:
		return nil
	case !sameSet(t.key(), t.entry.Key), len(t.key()) > 0 && !sameSet(t.key(), t.found.Key):
		return t.changeKey
	case len(t.unindexedParents()) > 0:
		return t.indexParents
	}
	return nil
}

func (t *target) create(ctx context.Context, conn *pgx.Conn) error {
	sdk.Logger(ctx).Debug("creating a table", "table", t.String())
	definitions, err := define(ctx, conn, t.allColumns())
	if err != nil {
		return err
	}
	if len(t.key()) > 0 {
		definitions = append(definitions, t.primaryKey())
	}

	// IF NOT EXISTS would need the right to create even what exists.
	var statements []string
	if !t.found.HasSchema {
		statements = append(statements, "CREATE SCHEMA "+quote(t.schema))
	}
	if !t.found.HasRegistry {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", t.registry(), registryColumns))
	}
	statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", t, strings.Join(definitions, ", ")))
	if _, err := conn.Exec(ctx, strings.Join(statements, "; ")); err != nil {
		return err
	}
	t.entry = &entry{StorageID: rand.Text(), Columns: t.layout.Columns, Key: t.key()}
	return t.saveEntry(ctx, conn)
}

func (t *target) renew(ctx context.Context, conn *pgx.Conn) error {
	sdk.Logger(ctx).Info(fmt.Sprintf("table %s was emptied, so it has a new storage id", t))
	t.entry.StorageID, t.entry.Filled = rand.Text(), false
	return t.saveEntry(ctx, conn)
}

func (t *target) addColumns(ctx context.Context, conn *pgx.Conn) error {
	missing := t.missingColumns()
	definitions, err := define(ctx, conn, missing)
	if err != nil {
		return err
	}
	var names []string
	for _, c := range missing {
		names = append(names, c.Name)
		isField := func(field table.Column) bool { return field.Name == c.Name }
		if c.Name == table.ExtraColumn || c.Name == table.DeletedColumn || slices.ContainsFunc(t.stored(), isField) {
			t.entry.StorageID = rand.Text() // it was dropped, and only the source has its values
		} else if slices.ContainsFunc(t.layout.Columns, isField) {
			t.entry.Moving = append(t.entry.Moving, c.Name)
		}
	}
	sdk.Logger(ctx).Info(fmt.Sprintf("adding %s to table %s", quoteAll(names), t))
	if _, err := conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s ADD %s", t, strings.Join(definitions, ", ADD "))); err != nil {
		return err
	}
	t.entry.Columns = t.layout.Columns
	return t.saveEntry(ctx, conn)
}

func (t *target) changeKey(ctx context.Context, conn *pgx.Conn) error {
	sdk.Logger(ctx).Info(fmt.Sprintf("changing the key of table %s to (%s)", t, quoteAll(t.key())))
	var actions []string
	if t.found.KeyName != "" {
		actions = append(actions, "DROP CONSTRAINT "+quote(t.found.KeyName))
	}
	for _, name := range t.entry.Key {
		if !slices.Contains(t.key(), name) {
			actions = append(actions, fmt.Sprintf("ALTER %s DROP NOT NULL", quote(name)))
		}
	}
	if len(t.key()) > 0 {
		actions = append(actions, "ADD "+t.primaryKey())
	}
	_, err := conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s %s", t, strings.Join(actions, ", ")))
	if hasCode(err, uniqueViolation, notNullViolation) {
		return protocol.Errorf(protocol.ConfigError,
			"the stream's key is now (%s), which the stored rows lack or repeat; rename or empty the table, and it will be filled again", quoteAll(t.key()))
	}
	if err != nil {
		return err
	}
	t.entry.Key = t.key()
	return t.saveEntry(ctx, conn)
}

func (t *target) indexParents(ctx context.Context, conn *pgx.Conn) error {
	for _, name := range t.unindexedParents() {
		if _, err := conn.Exec(ctx, fmt.Sprintf("CREATE INDEX ON %s (%s)", t, quote(name))); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) saveEntry(ctx context.Context, conn *pgx.Conn) error {
	columns, err := json.Marshal(append([]table.Column{}, t.entry.Columns...))
	if err != nil {
		return err
	}
	// A writer may have set filled since we read it; only a new id clears it.
	_, err = conn.Exec(ctx, "INSERT INTO "+t.registry()+` AS old
		VALUES ($1, $2, $3::text::regclass, $4, $5, 1, $6::text::json, $7, coalesce($8::text[], '{}'))
		ON CONFLICT (name) DO UPDATE SET version = excluded.version, relation = excluded.relation,
			storage_id = excluded.storage_id, filled = excluded.filled OR (old.filled AND old.storage_id = excluded.storage_id),
			revision = old.revision + 1, columns = excluded.columns, key = excluded.key, moving = excluded.moving`,
		t.name, formatVersion, t.String(), t.entry.StorageID, t.entry.Filled, string(columns), t.entry.Key, t.entry.Moving)
	return err
}

// allColumns lists the layout's columns, then our own.
func (t *target) allColumns() []utilpostgres.Column {
	return append(t.columns(), sqlColumn(table.SyncedAtColumn, table.Timestamp))
}

func (t *target) missingColumns() []utilpostgres.Column {
	return slices.DeleteFunc(t.allColumns(), func(c utilpostgres.Column) bool { return t.found.Columns[c.Name] != "" })
}

func (t *target) unindexedParents() []string {
	return slices.DeleteFunc(t.names(t.layout.Parents), func(name string) bool { return slices.Contains(t.found.Indexed, name) })
}

// define writes column definitions. Large values are compressed with lz4 if the
// server has it, which takes a fraction of the default's time.
func define(ctx context.Context, conn *pgx.Conn, columns []utilpostgres.Column) ([]string, error) {
	var lz4 bool
	err := conn.QueryRow(ctx, `SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression'`).Scan(&lz4)
	definitions := make([]string, len(columns))
	for i, c := range columns {
		definitions[i] = quote(c.Name) + " " + c.Type
		switch {
		case c.Name == table.DeletedColumn:
			definitions[i] += " NOT NULL DEFAULT false"
		case c.Name == table.SyncedAtColumn:
			definitions[i] += " DEFAULT now()"
		case lz4 && (c.Type == "text" || c.Type == "jsonb"):
			definitions[i] += " COMPRESSION lz4"
		}
	}
	return definitions, err
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
