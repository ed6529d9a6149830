package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// The destination's configs: its default of four connections, and one.
const usualConfig, oneConnection = `{}`, `{"connections":1}`

// A loader puts one dataset into Postgres, in each of the ways that are compared.
type loader struct {
	*lab
	dataset
	inserts, updates, checkpointed input
	copyArgs                       []string // for psql
}

// load compares destination-postgres with psql's \copy.
func (l *lab) load(ctx context.Context, rounds int, d dataset) ([]figure, error) {
	o := &loader{lab: l, dataset: d}
	if err := o.prepare(ctx); err != nil {
		return nil, err
	}
	var s sheet
	for round := range rounds {
		var copied result
		var usual, single, fenced []result
		err := inTurn(round,
			func() (err error) { single, err = o.writeAll(ctx, oneConnection, o.inserts, o.updates); return err },
			func() (err error) { copied, err = o.copyIn(ctx); return err },
			func() (err error) { usual, err = o.writeAll(ctx, usualConfig, o.inserts, o.updates); return err },
			func() (err error) { fenced, err = o.writeAll(ctx, usualConfig, o.checkpointed); return err },
		)
		if err != nil {
			return nil, err
		}
		name := d.name + ": "
		s.note(name+`\copy`, copied.seconds, seconds)
		s.add(name+`new rows, against \copy`, usual[0].seconds/copied.seconds, times, atMost(1.25))
		s.add(name+`updates, against \copy`, usual[1].seconds/copied.seconds, times, atMost(2.5))
		s.note(name+"new rows on one connection", single[0].seconds/copied.seconds, times)
		s.note(name+"updates on one connection", single[1].seconds/copied.seconds, times)
		s.add(name+"a checkpoint a record, against none", fenced[0].seconds/usual[0].seconds, times, atMost(1.5))
		s.addMemory(name, usual[0], usual[1], single[0], single[1], fenced[0])
	}
	return s, nil
}

// prepare makes the files of both sides. Those for psql come from tables that were checked.
func (o *loader) prepare(ctx context.Context) error {
	catalog, err := json.Marshal(o.catalog.Message())
	if err != nil {
		return err
	}
	errs := [4]error{os.WriteFile(o.path("catalog.json"), catalog, 0o600)}
	o.inserts, errs[1] = o.save(o.path("inserts.ndjson"), firstStamp, false)
	o.updates, errs[2] = o.save(o.path("updates.ndjson"), secondStamp, false)
	o.checkpointed, errs[3] = o.save(o.path("checkpointed.ndjson"), firstStamp, true)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	return o.withTables(ctx, func(db database) error {
		if _, err := o.write(ctx, db, oneConnection, o.inserts); err != nil {
			return err
		}
		var copyOut []string
		for _, stream := range o.streams {
			columns, err := db.columns(ctx, stream, "_synced_at") // the server fills it, on both sides
			if err != nil {
				return err
			}
			copyOut = append(copyOut, "-c", fmt.Sprintf(`\copy %s (%s) TO %s.copy`, db.Table(stream), columns, stream))
			o.copyArgs = append(o.copyArgs, "-c", fmt.Sprintf(`\copy %s (%s) FROM %s.copy`, db.Table(stream), columns, stream))
		}
		_, err := o.psql(ctx, db, copyOut)
		return err
	})
}

// withTables calls use with a database that has the destination's empty tables.
func (o *loader) withTables(ctx context.Context, use func(database) error) error {
	return o.withDatabase(ctx, func(db database) error {
		if _, err := measure(o.command(ctx, db.env(), o.paths["destination-postgres"], "setup", "--catalog", "catalog.json")); err != nil {
			return err
		}
		return use(db)
	})
}

func (o *loader) psql(ctx context.Context, db database, args []string) (result, error) {
	if err := o.settle(ctx); err != nil {
		return result{}, err
	}
	return measure(o.command(ctx, nil, o.paths["psql"], append([]string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname", db.url}, args...)...))
}

func (o *loader) copyIn(ctx context.Context) (r result, err error) {
	err = o.withTables(ctx, func(db database) error {
		if r, err = o.psql(ctx, db, o.copyArgs); err != nil {
			return err
		}
		return o.checkStamped(ctx, db, firstStamp)
	})
	return r, err
}

// writeAll writes the inputs one after another, into tables that begin empty.
func (o *loader) writeAll(ctx context.Context, config string, inputs ...input) (results []result, err error) {
	err = o.withTables(ctx, func(db database) error {
		for _, in := range inputs {
			r, err := o.write(ctx, db, config, in)
			if err != nil {
				return err
			}
			results = append(results, r)
		}
		return nil
	})
	return results, err
}

// write times one `destination-postgres write`, and checks its rows and its acknowledgements.
func (o *loader) write(ctx context.Context, db database, config string, in input) (result, error) {
	stdin, err := os.Open(in.path)
	if err != nil {
		return result{}, err
	}
	defer stdin.Close()
	stdout, err := os.Create(o.path("acknowledged.ndjson"))
	if err != nil {
		return result{}, err
	}
	defer stdout.Close()
	if err := o.settle(ctx); err != nil {
		return result{}, err
	}

	cmd := o.command(ctx, db.env(), o.paths["destination-postgres"], "write", "--config", config, "--catalog", "catalog.json")
	cmd.Stdin, cmd.Stdout = stdin, stdout
	r, err := measure(cmd)
	if err != nil {
		return r, err
	}

	printed, err := os.ReadFile(stdout.Name())
	if err != nil {
		return r, err
	}
	if n := bytes.Count(printed, []byte(`{"type":"source_state"`)); n != in.checkpoints {
		return r, fmt.Errorf("%d of %d checkpoints came back", n, in.checkpoints)
	}
	return r, o.checkStamped(ctx, db, in.stamp)
}

// checkStamped checks the rows, and that each is from the input with that stamp.
func (o *loader) checkStamped(ctx context.Context, db database, stamp int) error {
	for _, stream := range o.streams {
		var others int
		err := db.QueryRowContext(ctx, "SELECT count(*) FROM "+db.Table(stream)+" WHERE _updated_at IS DISTINCT FROM $1", stamp).Scan(&others)
		if err != nil {
			return err
		}
		if others > 0 {
			return fmt.Errorf("%d rows of %s are not from the last input", others, stream)
		}
	}
	return o.check(ctx, db)
}
