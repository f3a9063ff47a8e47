// Pipeline indexes the source of Go's standard library: it parses the files in
// parallel, and ranks the packages by how much the others depend on them. Stop
// it with Ctrl-C, and the next run parses only the files that are left.
//
//	go run ./examples/pipeline
//	go run ./examples/pipeline -pace 20ms # with time to press Ctrl-C
//
// The graph is in indexer.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

func main() {
	cache, _ := os.UserCacheDir() // without one, the folder is made here
	dir := flag.String("dir", filepath.Join(cache, "takeln-pipeline"), "the `folder` for saved progress and the index")
	pace := flag.Duration("pace", 0, "a pause before each file, such as 20ms, if the run is too quick to interrupt")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	progress := &bar{out: os.Stdout, redraw: term.IsTerminal(int(os.Stdout.Fd()))}
	err := run(ctx, filepath.Join(build.Default.GOROOT, "src"), *dir, *pace, progress, os.Stdout)
	stop()
	if errors.Is(err, context.Canceled) {
		fmt.Println("Stopped. Run it again to go on from here.")
		os.Exit(130)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "pipeline:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, root, dir string, pace time.Duration, progress *bar, out io.Writer) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, "pipeline.db")
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer store.Close()
	fmt.Fprintf(out, "Indexing %s.\nEach file's result is saved in %s, so Ctrl-C loses nothing.\n\n", root, path)

	indexer := &Indexer{Destination: filepath.Join(dir, "index.tsv"), Pace: pace}
	g := NewIndexerGraph(indexer, store, runtime.WithObserver(progress.observe))

	// The thread is named after the tree. Run starts it or goes on with it, but
	// only reports an earlier failure, which Resume tries again.
	res, err := g.Get(ctx, root)
	if err == nil && res.Status == runtime.Failed {
		res, err = g.Resume(ctx, root)
	} else {
		res, err = g.Run(ctx, root, Index{Root: root})
	}
	if err != nil {
		return err
	}
	if err := summarize(out, &res.State); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nParsed %d files in this run, and %d in earlier ones.\nThe index is in %s.\n",
		progress.parsed, len(res.State.Files)-progress.parsed, indexer.Destination)
	return g.Delete(ctx, root) // so that the next run reads the tree afresh
}

func summarize(out io.Writer, index *Index) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\npackage\trank\tlines\tsymbols\tdocumented")
	for _, p := range index.Packages[:min(len(index.Packages), 12)] {
		fmt.Fprintf(table, "%s\t%.1f%%\t%d\t%d\t%d\n", p.Path, 100*p.Rank, p.Score.Lines, p.Score.Symbols, p.Score.Documented)
	}
	for _, f := range index.Files {
		if f.Problem != "" {
			fmt.Fprintf(table, "Left out: %q\n", f.Problem)
		}
	}
	return table.Flush()
}
